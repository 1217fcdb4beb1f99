import type { Outcome, Packed, RunState } from "#core";
import type { Environment } from "../environment.ts";
import { LARGE_VALUE_BYTES } from "../store/large-values.ts";
import { persist } from "../store/persist.ts";
import { putReceipts, type Receipt } from "../store/receipts.ts";
import type { OwnedRun } from "./context.ts";

/** A run's state keeps this many of the ids that senders chose, or this much of their results, before they are moved. */
const MOST_IDS = 64;
const MOST_BYTES = 64 * 1024;

const sizeOf = (value: Packed): number =>
  Array.isArray(value)
    ? value.reduce((sum: number, item) => sum + sizeOf(item), 0)
    : value instanceof Uint8Array
      ? value.length
      : LARGE_VALUE_BYTES;

const sizeOfOutcome = ({ result = [], sends = [], outputs = [], error }: Outcome) =>
  sizeOf([result, sends, outputs]) + (error?.message.length ?? 0);

function hasTooMany({ inbox, signalKeys }: RunState): boolean {
  if (signalKeys.size + (inbox?.named?.size ?? 0) >= MOST_IDS) return true;
  let bytes = 0;
  for (const outcome of inbox?.named?.values() ?? []) bytes += sizeOfOutcome(outcome);
  return bytes >= MOST_BYTES;
}

/** Moves the ids that senders chose out of a run's state, and into the store. */
export class ReceiptWriter {
  idle = true;

  constructor(
    private readonly env: Environment,
    private readonly run: OwnedRun,
    private readonly onMoved: (ids: string[]) => void,
  ) {}

  review(): void {
    const { state, writer } = this.run;
    if (!this.idle || !hasTooMany(state)) return;
    this.idle = false;
    const entry = state.entries;
    const receipts = [
      ...[...(state.inbox?.named ?? [])].map(([id, outcome]): Receipt => ({ kind: "message", id, entry, outcome })),
      ...[...state.signalKeys].map((id): Receipt => ({ kind: "signal", id, entry })),
    ];
    // The state is ahead of the journal, and a receipt must never vouch for an entry that is then refused.
    writer.afterStored(() => void this.#move(receipts));
  }

  async #move(receipts: Receipt[]): Promise<void> {
    const { env, run } = this;
    const put = () => putReceipts(env.backend, run.state, receipts);
    if (!(await persist(env, run.key, () => run.accepting, put))) return;
    const idsOf = (kind: Receipt["kind"]) => receipts.flatMap((each) => (each.kind === kind ? each.id : []));
    this.idle = true;
    run.submit({ type: "receipts", messages: idsOf("message"), signals: idsOf("signal") });
    this.onMoved(receipts.map(({ id }) => id));
  }
}
