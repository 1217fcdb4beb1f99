import { type Backend, expiryOf, hasCode, messageOf, queueOf, type RunState } from "#core";
import { LEDGER_PREFIX, removeIfLapsed } from "../cluster/ledgers.ts";
import type { Peers } from "../cluster/peers.ts";
import { BEATS_PER_LEASE, type Environment } from "../environment.ts";
import type { Registry } from "../registry.ts";
import { keyOfListed } from "../store/records.ts";
import { withReserve } from "../store/reserve.ts";
import type { Eraser } from "./erase.ts";
import { finishErasing, unlessUnreadable } from "./finish.ts";
import { finishPruning } from "./prune.ts";
import { forAll } from "./remains.ts";

const BATCH = 1000;
/** A node looks this often; or, for a shorter `retainMs`, as often as that, down to the shortest pause. */
const LONGEST_PAUSE_MS = 60_000;
const SHORTEST_PAUSE_MS = 500;
const WIPE_PAUSE_MS = 60_000;
/** A day's rate may have very many keys that still count. Each puts the next look at them off by this much. */
const PAUSE_PER_LIMIT_MS = 100;

/** A keyed actor goes only when it is at rest, and nothing waits for it. */
async function isBusy({ backend }: Environment, run: string, state: RunState): Promise<boolean> {
  if (!state.shape.keyed) return false;
  if (state.owner !== undefined || state.outbox.size > 0) return true;
  for await (const command of backend.commands.waiting(queueOf(state), run)) return Boolean(command);
  return false;
}

/** Gives how many have got a tombstone. The index may be behind, so each run's own journal decides. */
async function removeBatch({ env, node }: Eraser, runs: string[], now: number): Promise<number> {
  const { store } = env;
  const [erased, pruned, outdated]: [string[], string[], string[]] = [[], [], []];
  let marked = 0;
  await forAll(runs, async (run) => {
    const cursor = await store.load(run).catch(unlessUnreadable);
    const state = cursor?.state;
    if (!cursor || cursor.erased) return erased.push(run);
    if (!state || (expiryOf(state) ?? Infinity) > now) return outdated.push(run);
    if (state.pruned === "sweeping") return pruned.push(run);
    if ((await isBusy(env, run, state)) || (await store.pins.forkThatNeeds(run, "anything")) !== undefined) return;
    // A message that has been sent meanwhile begins a new actor.
    if (!(await store.markErased(run, cursor, { expired: true, ...(state.shape.keyed && { keepsCommands: true }) })))
      return;
    node?.registry.forget(run);
    erased.push(run);
    marked++;
  });
  await finishErasing(env, erased);
  await finishPruning(env, pruned);
  await store.index.refresh(outdated);
  return marked;
}

/**
 * Erases the runs whose `retainMs` is over and the tombstones whose time is, and finishes what an erase or a prune has
 * left half done. Gives whether anything was due.
 */
export async function removeDue(eraser: Eraser): Promise<boolean> {
  const { backend, store } = eraser.env;
  const now = backend.clock.now();
  // A run that a fork needed may be free after a round.
  for (let rounds = 0; ; rounds++) {
    let [batch, due, marked]: [string[], number, number] = [[], 0, 0];
    const remove = async () => {
      marked += await withReserve(backend, () => removeBatch(eraser, batch, now));
      due += batch.length;
      batch = [];
    };
    for await (const run of store.index.due(now)) if (batch.push(keyOfListed(run)) === BATCH) await remove();
    if (batch.length > 0) await remove();
    if (marked === 0 || marked === due) return rounds + due > 0;
  }
}

/** Removes the registers of rates whose spans have passed, and those that dead nodes have left. Gives how many stay. */
export async function removeLapsedLimits(backend: Backend): Promise<number> {
  const names = await backend.registers.names(LEDGER_PREFIX);
  if (names.length === 0) return 0;
  let kept = 0;
  await withReserve(backend, () =>
    forAll(names, async (name) => (await removeIfLapsed(backend, name).catch(unlessUnreadable)) === true || kept++),
  );
  return kept;
}

/** A node's unattended part. Of the nodes that could, one does it; two that both think so do no harm. */
export class Retention {
  #lookedAt = performance.now();
  #wipedAt = -Infinity;
  #limitsDueAt = performance.now() + LONGEST_PAUSE_MS;
  #beats = 0;
  #isBusy = false;
  #stopped = false;

  constructor(
    private readonly eraser: Eraser,
    private readonly registry: Registry,
    private readonly peers: Peers,
  ) {}

  get #pauseMs(): number {
    const { id } = this.eraser.env;
    const isOurs = (signature: string) => this.peers.hosting(signature).every((peer) => peer.id >= id);
    const times = this.registry
      .all()
      .flatMap(({ shape: { retainMs }, signature }) => (retainMs !== undefined && isOurs(signature) ? retainMs : []));
    if (times.length === 0) return this.peers.isFirst ? LONGEST_PAUSE_MS : Infinity;
    return Math.max(Math.min(LONGEST_PAUSE_MS, ...times), SHORTEST_PAUSE_MS);
  }

  beat(): void {
    // Soon after its start, a node looks for what a crash has left. That costs a quiet store no write.
    const isNew = ++this.#beats === 2 * BEATS_PER_LEASE && this.peers.isFirst;
    const isTime = performance.now() - this.#lookedAt >= this.#pauseMs;
    if ((isNew || isTime) && !this.#isBusy) void this.#look(isTime);
  }

  async #look(isTime: boolean): Promise<void> {
    const { backend, logger, store } = this.eraser.env;
    this.#isBusy = true;
    try {
      if (isTime || (await store.index.hasDue(backend.clock.now()))) await removeDue(this.eraser);
      if (this.peers.isFirst && performance.now() >= this.#limitsDueAt) {
        const kept = await removeLapsedLimits(backend);
        this.#limitsDueAt = performance.now() + Math.max(LONGEST_PAUSE_MS, kept * PAUSE_PER_LIMIT_MS);
      }
      if (performance.now() - this.#wipedAt >= WIPE_PAUSE_MS && (await backend.wipe?.({ ifOwed: true })))
        this.#wipedAt = performance.now();
    } catch (error) {
      const isNews = !this.#stopped && !hasCode(error, "STORE_UNAVAILABLE");
      if (isNews) logger().warn(`Runs whose time is over stay for now: ${messageOf(error)}`);
    }
    this.#lookedAt = performance.now();
    this.#isBusy = false;
  }

  stop(): void {
    this.#stopped = true;
  }
}
