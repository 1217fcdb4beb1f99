// The peer of `agent`: the AI SDK's `streamText`, which stores nothing.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";
import { LOOK_UP, startModel, TOOL_CALLS } from "../agent/job.mjs";

export async function open() {
  const { url, stop } = await startModel();
  const model = createOpenAICompatible({ name: "bench", baseURL: url })("bench");
  const { name, description, run: execute } = LOOK_UP;
  const tools = { [name]: tool({ description, inputSchema: z.object({ order: z.string() }), execute }) };
  return {
    async run(prompt) {
      const result = streamText({ model, prompt, tools, stopWhen: stepCountIs(TOOL_CALLS + 1) });
      let heard = "";
      for await (const token of result.textStream) heard += token;
      return [await result.text, heard];
    },
    close: stop,
  };
}
