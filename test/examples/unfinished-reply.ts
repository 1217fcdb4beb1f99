// The support chat's server, with a stand-in that never ends a long reply, however slow the browser is.
import { once } from "node:events";
import { standIn } from "../../examples/support-chat/stand-in.ts";

const MOST_WORDS = 40;
const { generate } = standIn;

standIn.generate = async (prompt, call) => {
  let words = 0;
  const reply = await generate(prompt, { ...call, onToken: (word) => ++words <= MOST_WORDS && call.onToken(word) });
  if (words > MOST_WORDS && !call.signal.aborted) await once(call.signal, "abort");
  call.signal.throwIfAborted();
  return reply;
};

await import("../../examples/support-chat/server.ts");
