import { load, open } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { httpServer } from "../../support/http-server.ts";
import { NODE_KEY, useNodeKeys } from "../../models/node-keys.ts";
import { saved } from "./support.ts";

useNodeKeys();

const refusing = () => httpServer(() => 400);

async function headersOfFlow(fields) {
  const server = await refusing();
  const node = { id: "a", use: "ai.generate", with: { prompt: "Hi", baseUrl: server.url, ...fields } };
  const troupe = await open({ data: ":memory:", logLevel: "silent" });
  onTestFinished(() => troupe.close());
  await (await troupe.start(await load(saved({ nodes: [node] })), {})).result();
  expect(server.requests).toHaveLength(1);
  return JSON.stringify(server.requests[0].headers);
}

test.each(["gpt-4o-mini", "claude-haiku-4-5", "gemini-2.5-flash", "mistral-small-latest"])(
  "a flow's address for %s gets a key of the node only if the flow names it",
  async (model) => {
    expect(await headersOfFlow({ model })).not.toContain(NODE_KEY);
    expect(await headersOfFlow({ model, credential: "OPENAI_API_KEY" })).toContain(NODE_KEY);
  },
);
