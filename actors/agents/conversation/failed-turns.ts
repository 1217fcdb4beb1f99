import { type Entry, wasSent } from "./memory.ts";

/** A turn that fails commits no state. The kernel keeps its messages, and the next turn adds them to the transcript. */

/** State is committed only when a turn ends, so until then its readers learn of it from this event. */
export const PROGRESS_EVENT = "conversation";

export interface TurnProgress {
  turn: string;
  entry?: Entry;
  /** The id of the reply that the model is about to write. */
  writing?: string;
}

/** The turn's own messages may be the cause of these, and would then fail every later call too. */
const LASTING = new Set(["CONTEXT_OVERFLOW", "INVALID_INPUT", "MODEL_REFUSED", "MODEL_REJECTED"]);
const CUT_OFF = "Error: The turn failed before this call ended, so it may or may not have been made.";

export const keptEntries = (kept: unknown[]): Entry[] => (kept as TurnProgress[]).flatMap(({ entry }) => entry ?? []);

/** Stands where a reply is missing, for the model alone. */
export const noReplyTo = ({ turn, at }: Entry): Entry => ({
  role: "assistant",
  content: "(No reply could be made.)",
  id: `${turn}/none`,
  turn,
  at,
  standIn: true,
});

/** Each reply is followed by a result for each of its calls, in their order, as providers demand. */
function withAllResults(entries: Entry[]): Entry[] {
  return entries.flatMap((entry): Entry[] => {
    if (wasSent(entry)) return [entry];
    if (entry.role !== "assistant") return [];
    const results = (entry.toolCalls ?? []).map((call, index): Entry => {
      const [id, { turn, at }] = [`${entry.id}/${index + 1}`, entry];
      const cutOff = { role: "tool", toolCallId: call.id, name: call.name, content: CUT_OFF, isError: true } as const;
      return entries.find((each) => each.id === id) ?? { ...cutOff, id, turn, at };
    });
    return [entry, ...results];
  });
}

/** What failed turns add to the transcript. A regeneration adds nothing, so the reply that it was to replace stays. */
export function entriesOfFailed(failed: readonly { code: string; kept: unknown[] }[]): Entry[] {
  return failed.flatMap(({ code, kept }) => {
    const told = keptEntries(kept);
    if (!told.some(wasSent)) return [];
    const marks = LASTING.has(code) ? ({ failed: true, unsent: true } as const) : ({ failed: true } as const);
    const entries = withAllResults(told).map((entry): Entry => ({ ...entry, ...marks }));
    const last = entries.at(-1);
    return last && last.role !== "assistant" ? [...entries, noReplyTo(last)] : entries;
  });
}
