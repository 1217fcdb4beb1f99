import { z } from "zod";
import type { MessageOf, ToolCall } from "../messages.ts";

/**
 * A reply's parts in the order in which they came, with what its provider said of each. It is the `providerData` of the
 * providers that want a reply back as it was. The text and the calls themselves are in the message, and only there.
 */

const slot = z.discriminatedUnion("type", [
  z.object({ type: z.literal("reasoning"), text: z.string(), meta: z.unknown().optional() }),
  z.object({ type: z.literal("text"), length: z.number(), meta: z.unknown().optional() }),
  z.object({ type: z.literal("call"), meta: z.unknown().optional() }),
]);
const layout = z.array(slot);

export type Slot = z.infer<typeof slot>;

export type Part = { meta?: unknown } & (
  { type: "reasoning" | "text"; text: string } | { type: "call"; call: ToolCall }
);

/** Nothing, if the message alone says it all. */
export const worthKeeping = (slots: Slot[]): Slot[] | undefined =>
  slots.some(({ type, meta }) => type === "reasoning" || meta !== undefined) ? slots : undefined;

export function partsOf({ content, toolCalls = [], providerData }: MessageOf<"assistant">): Part[] {
  const slots = layout.safeParse(providerData?.value).data ?? [];
  const texts = slots.filter((each) => each.type === "text");
  // The sanitizer may have changed the text's length since, and then it goes back in one piece.
  const isWhole = texts.reduce((sum, { length }) => sum + length, 0) === content.length;
  const calls = [...toolCalls];
  let rest = content;
  const parts = slots.flatMap((each): Part[] => {
    if (each.type === "reasoning") return [each];
    if (each.type === "call") return calls.splice(0, 1).map((call) => ({ ...each, call }));
    const text = rest.slice(0, isWhole ? each.length : each === texts.at(-1) ? undefined : 0);
    rest = rest.slice(text.length);
    return text.trim() ? [{ type: "text", text, meta: each.meta }] : [];
  });
  return [
    ...parts,
    ...(rest ? [{ type: "text" as const, text: rest }] : []),
    ...calls.map((call) => ({ type: "call" as const, call })),
  ];
}
