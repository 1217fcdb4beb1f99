// Plays the model, so that the example needs no key. It follows a script, and types at a readable pace.
import { setTimeout } from "node:timers/promises";
import type { ChatMessage, Provider } from "troupe";

const WORD_MS = 60;

const RETURNS = `You can return anything within 30 days of its delivery, as long as it is unused. Tea must still be sealed.

Tell me the order's number, and I will email you a prepaid label. Drop the parcel at any post office, and your money goes back to your card within three working days of its arrival.

If something came broken, there is no need to send it back: a photo is enough.`;

const call = (text: string, name: string, args: object) => ({ text, toolCalls: [{ name, arguments: args }] });

function script(messages: readonly ChatMessage[]) {
  const asked = messages.findLast(({ role }) => role === "user")?.content ?? "";
  const parts = typeof asked === "string" ? [{ type: "text", text: asked } as const] : asked;
  const text = parts.map((part) => (part.type === "text" ? part.text : "")).join(" ");
  const order = /\d{4}/.exec(text)?.[0];
  const last = messages.at(-1);

  if (last?.role === "tool" && typeof last.content === "string") {
    if (last.isError)
      return { text: "That did not go through, so nothing has changed. What would you like to do instead?" };
    // If the arguments were edited, a note for the model comes before the result.
    const result = last.content.slice(last.content.lastIndexOf("{"));
    const { item, paid, status, refunded } = JSON.parse(result) as Record<string, string | number>;
    if (refunded)
      return { text: `Done. $${refunded} is on its way back to your card, and should show within three days.` };
    if (!/refund|broke|crack/i.test(text)) return { text: `Order ${order} (${item}) is ${status}.` };
    return call("I am sorry about that. I can refund it now, if you confirm the amount.", "refund", {
      order,
      amount: paid,
    });
  }
  if (order) return call("Let me look that up.", "lookUpOrder", { order });
  if (parts.some(({ type }) => type !== "text"))
    return { text: "Thank you, I have your file. Which order is it about?" };
  if (/return|policy/i.test(text)) return { text: RETURNS };
  return { text: "I can track or refund an order, such as 1042 or 1077, and explain how returns work." };
}

export const standIn: Provider = {
  offline: true,
  async generate({ messages }, { onToken, signal }) {
    const reply = script(messages);
    for (const word of reply.text.match(/\S+\s*/g) ?? []) {
      await setTimeout(WORD_MS, undefined, { signal });
      onToken(word);
    }
    return reply;
  },
};
