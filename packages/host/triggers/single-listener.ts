import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { TriggerContext, TriggerDefinition } from "#core";

const LOOK_EVERY_MS = 1000;

/** Listens for as long as this node is the chosen one. While that cannot be found out, nothing changes. */
export async function listenWhileFirst(
  isFirst: () => Promise<boolean>,
  source: TriggerDefinition,
  contextFor: (signal: AbortSignal) => TriggerContext,
  outer: TriggerContext,
): Promise<void> {
  let turn: AbortController | undefined;
  let failure: { error: unknown } | undefined;
  const endTurn = () => turn?.abort();
  outer.signal.addEventListener("abort", endTurn);

  async function look(): Promise<void> {
    const first = await isFirst().catch(() => turn !== undefined);
    if (outer.signal.aborted || first === (turn !== undefined)) return;
    endTurn();
    turn = first ? new AbortController() : undefined;
    if (!turn) return;
    const { signal } = turn;
    setMaxListeners(0, signal);
    Promise.resolve(source.listen(contextFor(signal))).catch((error: unknown) => {
      if (!signal.aborted) failure = { error };
    });
  }

  await outer.starting(look());
  while (!failure) {
    await delay(LOOK_EVERY_MS, undefined, { signal: outer.signal, ref: false });
    await look();
  }
  throw failure.error;
}
