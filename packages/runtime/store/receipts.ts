import {
  type ActorMessage,
  type Backend,
  type Command,
  decodeRecord,
  digest,
  encodeRecord,
  messagesIn,
  type Outcome,
  partsOf,
  type Request,
  type RunState,
  storageKey,
} from "#core";
import { inflate } from "./large-values.ts";

/**
 * The proof that a run has dealt with an id that its sender chose. The latest ids are in the run's state. Older ones
 * are in the store, each on its own, so that neither restoring the run nor looking one up costs more with their number.
 */
export interface Receipt {
  kind: "message" | "signal";
  id: string;
  /** How many entries the run had by then, which tells a fork whether this is part of its past. */
  entry: number;
  /** For a message, with its large values in it, since the history that they belong to may be trimmed. */
  outcome?: Outcome;
}

export type ReceiptName = Pick<Receipt, "kind" | "id">;

/** The seed tells apart two runs that were made under one id, of which only one was stored. */
const keyOf = ({ seeds }: RunState, { kind, id }: ReceiptName) => digest(`${seeds.at(-1)?.seed}\n${kind}\n${id}`);

const decodeReceipt = (bytes: Uint8Array, { id }: RunState) =>
  decodeRecord<Receipt>(bytes, `A remembered id of run ${id}`, "kind");

export async function putReceipt({ receipts, blobs }: Backend, state: RunState, receipt: Receipt): Promise<void> {
  await receipts.put(storageKey(state.id), keyOf(state, receipt), encodeRecord(await inflate(blobs, receipt)));
}

export async function findReceipt(backend: Backend, state: RunState, name: ReceiptName): Promise<Receipt | undefined> {
  const bytes = state.hasReceipts && (await backend.receipts.get(storageKey(state.id), keyOf(state, name)));
  return bytes ? decodeReceipt(bytes, state) : undefined;
}

/** Those that the run `holder` has stored for the entries that `state` has in it. */
export async function receiptsUpTo({ receipts }: Backend, holder: string, state: RunState): Promise<Receipt[]> {
  const found: Receipt[] = [];
  if (!state.hasReceipts) return found;
  for await (const { bytes } of receipts.list(storageKey(holder))) found.push(decodeReceipt(bytes, state));
  return found.filter(({ entry }) => entry <= state.entries);
}

const AT_ONCE = 64;

export async function putReceipts(backend: Backend, state: RunState, receipts: readonly Receipt[]): Promise<void> {
  for (let first = 0; first < receipts.length; first += AT_ONCE)
    await Promise.all(receipts.slice(first, first + AT_ONCE).map((each) => putReceipt(backend, state, each)));
}

/** The ids in a command that may have receipts. */
export function receiptNamesOf(command: Command): ReceiptName[] {
  if (command.type === "message")
    return messagesIn(command).flatMap(({ id, named }) => (named ? { kind: "message", id } : []));
  return partsOf(command).flatMap((part) =>
    part.type === "signal" && part.key !== undefined ? { kind: "signal", id: part.key } : [],
  );
}

/** What is left of a command once the ids that have receipts are taken out of it, and those receipts. */
export async function withoutRepeats(
  backend: Backend,
  state: RunState,
  command: Command,
): Promise<{ fresh: Command; repeats: Receipt[] }> {
  const found = await Promise.all(receiptNamesOf(command).map((name) => findReceipt(backend, state, name)));
  const repeats = found.filter((receipt) => receipt !== undefined);
  if (repeats.length === 0) return { fresh: command, repeats };

  const repeated = new Set(repeats.map(({ id }) => id));
  if (command.type !== "message") {
    // A repeat leaves a request that does nothing in its place, since the sender knows the parts by their numbers.
    const unlessRepeated = (request: Request): Request =>
      request.type === "signal" && request.key !== undefined && repeated.has(request.key) ? { type: "wake" } : request;
    const rest = command.rest?.map(unlessRepeated);
    return { fresh: { ...unlessRepeated(command), command: command.command, ...(rest && { rest }) }, repeats };
  }
  const isFresh = ({ id, named }: ActorMessage) => !named || !repeated.has(id);
  const [first, ...more] = messagesIn(command).filter(isFresh);
  // Even with nothing left it is applied, since its sender and the commands behind it wait for that.
  return { fresh: { ...(first ? { ...first, more } : { type: "wake" }), command: command.command }, repeats };
}
