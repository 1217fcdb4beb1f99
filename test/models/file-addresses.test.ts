import { load, open, runTeam } from "troupe";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { fileOf, httpServer, pipeline, role, secret } from "../formats/teams/support.ts";
import { newStore } from "../support/stores.ts";

const NODE_KEY = "the-node's-own-made-up-key";
const VARIABLES = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "MISTRAL_API_KEY"];

beforeEach(() => {
  for (const name of VARIABLES) vi.stubEnv(name, NODE_KEY);
  vi.stubEnv("ANTHROPIC_CUSTOM_HEADERS", `Authorization: Bearer ${NODE_KEY}`);
  vi.stubEnv("OPENAI_BASE_URL", undefined);
  vi.stubEnv("TROUPE_KEYRING", "off");
});
afterEach(() => void vi.unstubAllEnvs());

const refusing = () => httpServer(() => 400);
const teamWith = (envFrom) => pipeline([{ role: "a" }], { roles: [role("a", { model: "llama-3.1-8b", envFrom })] });

test.each([
  [{ OPENAI_API_KEY: "the-file's-key" }, "Bearer the-file's-key"],
  [{}, undefined],
])("a team's own address, beside %j, is sent %j", async (keys, authorization) => {
  const server = await refusing();
  const team = [teamWith([{ secretRef: { name: "s" } }]), secret("s", { OPENAI_BASE_URL: server.url, ...keys })];
  await runTeam(team, { logLevel: "silent" });
  expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([authorization]);
});

test("a node that lacks a team's own address does not turn to OpenAI", async () => {
  const file = fileOf([
    teamWith([{ secretRef: { name: "s" } }]),
    secret("s", { OPENAI_BASE_URL: "http://127.0.0.1:1" }),
  ]);
  // No call can leave the machine, even if the check is broken.
  const openai = { baseUrl: "https://api.openai.com/v1", generate: () => "from OpenAI" };
  const troupe = await newStore("embedded").client({ allowCloud: true, providers: { openai }, logLevel: "silent" });
  const run = await troupe.start(await load(file), {}, { detach: true });
  await run.resume(await run.workflow());
  expect((await run.result()).error).toMatchObject({ code: "MISSING_SECRET" });
});

async function headersOfFlow(fields) {
  const server = await refusing();
  const node = { id: "a", use: "ai.generate", with: { prompt: "Hi", baseUrl: server.url, ...fields } };
  const troupe = await open({ data: ":memory:", logLevel: "silent" });
  onTestFinished(() => troupe.close());
  await (await troupe.start(await load(fileOf({ flow: "f", nodes: [node] })), {})).result();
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
