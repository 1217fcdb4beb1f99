import { checkName, pack, quote, type Request, type RunState, statusOf, TroupeError } from "#core";
import { findReceipt } from "../store/receipts.ts";
import type { Session } from "./session.ts";

type Signal = Extract<Request, { type: "signal" }>;

export function signalRequest(name: string, value: unknown, id: string | undefined): Signal {
  checkName("A signal's name", name);
  if (id !== undefined) checkName("A signal's id", id);
  return { type: "signal", name, value: pack(value, "signal"), ...(id !== undefined && { key: id }) };
}

/**
 * Resolves once the run has the signal, or has had one with the same id. `reach` gives the session of the run's home,
 * and may start the run. However long that takes, no later signal of this process overtakes this one.
 */
export async function sendSignal(
  session: Session,
  runId: string,
  signal: Signal,
  reach: () => Session | Promise<Session> = () => session,
): Promise<void> {
  // Wrapped, so that the next signal need not wait until this one is stored, and can share its command.
  const { stored } = await session.signals.runFor(runId, async () => ({ stored: store(await reach(), runId, signal) }));
  await stored;
}

async function store(session: Session, runId: string, signal: Signal): Promise<void> {
  const { key: id } = signal;
  const isRepeat = async (state: RunState) =>
    id !== undefined &&
    (state.signalKeys.has(id) || (await findReceipt(session.env.backend, state, { kind: "signal", id })) !== undefined);

  const [state, accepted] = await session.steering.send(runId, signal, isRepeat);
  // It is left out only if it is a repeat, or if the run has ended.
  if (accepted || !state.ending || (await isRepeat(state))) return;
  throw new TroupeError("RUN_ENDED", `Run ${quote(runId)} takes no more signals: its status is ${statusOf(state)}.`);
}
