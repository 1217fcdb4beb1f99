// The floor of `agent`: the same requests with bare `fetch` and `JSON.parse`.
import { LOOK_UP, startModel } from "../agent/job.mjs";

const { name, description } = LOOK_UP;
const parameters = { type: "object", properties: { order: { type: "string" } }, required: ["order"] };
const tools = [{ type: "function", function: { name, description, parameters } }];

async function ask(url, messages, hear) {
  const body = JSON.stringify({ model: "bench", stream: true, messages, tools });
  const response = await fetch(`${url}/chat/completions`, { method: "POST", body });
  const decoder = new TextDecoder();
  let [content, call, rest] = ["", undefined, ""];
  for await (const bytes of response.body) {
    const events = (rest + decoder.decode(bytes, { stream: true })).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      const delta = event === "data: [DONE]" ? undefined : JSON.parse(event.slice("data: ".length)).choices[0]?.delta;
      call ??= delta?.tool_calls?.[0];
      if (delta?.content) content += hear(delta.content);
    }
  }
  return { content, call };
}

export async function open() {
  const { url, stop } = await startModel();
  return {
    async run(prompt) {
      const messages = [{ role: "user", content: prompt }];
      for (let heard = ""; ;) {
        const { content, call } = await ask(url, messages, (token) => ((heard += token), token));
        if (!call) return [content, heard];
        const result = LOOK_UP.run(JSON.parse(call.function.arguments));
        messages.push(
          { role: "assistant", tool_calls: [call] },
          { role: "tool", tool_call_id: call.id, content: result },
        );
      }
    },
    close: stop,
  };
}
