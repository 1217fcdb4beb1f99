// A model on Chat Completions. It calls a tool twice, one turn each, and then writes ten tokens every 2 ms.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { LOOK_UP, TOKENS, TOOL_CALLS } from "./job.mjs";

const BATCH = 10;
let replies = 0;

const server = createServer(async (request, response) => {
  const { model, messages } = await json(request);
  const id = `reply-${++replies}`;
  const event = (fields) =>
    `data: ${JSON.stringify({ id, object: "chat.completion.chunk", created: 1, model, ...fields })}\n\n`;
  const piece = (delta, finish_reason = null) => event({ choices: [{ index: 0, delta, finish_reason }] });
  const callsTool = messages.filter(({ role }) => role === "tool").length < TOOL_CALLS;

  response.writeHead(200, { "content-type": "text/event-stream" });
  if (callsTool) {
    const named = { name: LOOK_UP.name, arguments: JSON.stringify({ order: id }) };
    response.write(piece({ role: "assistant", tool_calls: [{ index: 0, id, type: "function", function: named }] }));
  }
  for (let first = 0; !callsTool && first < TOKENS.length; first += BATCH) {
    response.write(
      TOKENS.slice(first, first + BATCH)
        .map((content) => piece({ content }))
        .join(""),
    );
    await delay(2);
  }
  const usage = { prompt_tokens: 512 * messages.length, completion_tokens: callsTool ? 10 : TOKENS.length };
  response.end(`${piece({}, callsTool ? "tool_calls" : "stop")}${event({ choices: [], usage })}data: [DONE]\n\n`);
});

server.listen(0, "127.0.0.1", () => process.send(`http://127.0.0.1:${server.address().port}/v1`));
process.on("disconnect", () => process.exit());
