import { load, runTeam } from "troupe";
import { expect, test } from "vitest";
import { httpServer } from "../../support/http-server.ts";
import { fileOf, pipeline, role, secret } from "./support.ts";
import { newStore } from "../../support/stores.ts";
import { useNodeKeys } from "../../models/node-keys.ts";

useNodeKeys();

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
