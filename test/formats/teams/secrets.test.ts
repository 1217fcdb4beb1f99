import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { INPUT, repeating } from "../../agents/passed-on.ts";
import { serve } from "../../agents/support.ts";
import { detached, recipeOf, SECRET } from "../../cli/secrets.ts";
import { modelServer } from "../../support/model-servers.ts";
import { freshCli } from "../../support/processes.ts";
import { newStore } from "../../support/stores.ts";
import { fileOf, pipeline, resource, role } from "./support.ts";
const teamWith = (fields) => pipeline([{ role: "a" }], { roles: [role("a", fields)] });

describe("a flag's URL with a secret", () => {
  test("is not stored for --url, also when the request fails", { tags: "slow" }, async () => {
    const hook = await serve((_, response) => response.writeHead(500).end());
    const model = await modelServer("local", [{ toolCalls: [{ name: "t", arguments: {} }] }, "Done"]);
    const team = teamWith({ model: "local/m", tools: [{ name: "t", url: "http://hooks.internal" }] });
    const flag = ["--url", `hooks.internal=${hook.url}/hook/${SECRET}`];
    const { troupe, stored } = await detached(team, "--local-url", model.origin, ...flag);

    expect((await troupe("resume", "r")).stderr).toMatch(/--url.*Give that flag again/);
    expect(await troupe("resume", "r", ...flag)).toMatchObject({ code: 0 });
    expect(hook.requests.map(({ url }) => url)).toEqual([`/hook/${SECRET}`]);
    expect(stored()).toContain("answered 500");
    expect(stored()).not.toContain(SECRET);
  });
});

test("a URL with a secret in a program's options is used, but not stored by a run or its fork", async () => {
  const hook = await serve((_, response) => response.end("ok"));
  const model = scriptedModel(({ text }) => (text === "ok" ? "Done" : { toolCalls: [{ name: "t", arguments: {} }] }));
  const { client, options, flags } = newStore("embedded");
  const troupe = await client(model.settings);
  const team = await load(fileOf(teamWith({ model: "local/m", tools: [{ name: "t", url: "http://hooks.internal" }] })));
  const redirecting = (path) => ({ options: { urls: { "hooks.internal": `${hook.url}/${path}/${SECRET}` } } });

  const run = await troupe.start(team, {}, redirecting("run"));
  await run.output();
  await (await run.fork({ at: 1, workflow: team, ...redirecting("fork") })).output();
  expect(hook.requests.map(({ url }) => url)).toEqual([`/run/${SECRET}`, `/fork/${SECRET}`]);
  expect(readFileSync(join(options.data, "store.mdb"), "latin1")).not.toContain(SECRET);

  await troupe.start(team, {}, { id: "later", detach: true, ...redirecting("later") });
  await troupe.close();
  const local = await modelServer("local", [{ toolCalls: [{ name: "t", arguments: {} }] }, "Done"]);
  await freshCli(["resume", "later", "--local-url", local.origin, ...flags]);
  expect(JSON.stringify(local.requests.at(-1).body)).toMatch(/redirection of .* was not stored/);
  expect(hook.requests).toHaveLength(2);
});

describe("a secret that is written into a file", () => {
  const notifying = (webhook) => [
    pipeline([{ role: "a" }], { notifyRef: { name: "n" } }),
    resource("ArkNotify", "n", { channels: [{ type: "webhook", webhook }] }),
  ];
  const url = "https://example.com/a";

  test.each(
    Object.entries({
      "a team's MCP server": teamWith({ mcpServers: [{ name: "s", url: `${url}?token=${SECRET}` }] }),
      "a ConfigMap": [teamWith({}), { kind: "ConfigMap", metadata: { name: "c" }, data: { OPENAI_API_KEY: SECRET } }],
      "a notification's address": notifying({ url: `${url}/${SECRET}` }),
      "a notification's header": notifying({ url, headers: [{ name: "Authorization", value: SECRET }] }),
    }),
  )("is left out of a team's stored source: %s", async (_, documents) => {
    const recipe = JSON.stringify(await recipeOf(documents));
    expect(recipe).toContain("[withheld ");
    expect(recipe).not.toContain("notReal");
  });
});

describe("a credential that a reply holds without its label", () => {
  const team = pipeline([{ role: "a" }, { role: "b", dependsOn: ["a"], inputs: { prompt: "{{ .steps.a.output }}" } }], {
    roles: [role("a"), role("b")],
  });

  test("is hidden from a team's next step", async () => {
    const model = repeating();
    const documents = structuredClone(team);
    [documents].flat()[0].spec.pipeline[0].inputs = { prompt: INPUT };
    await simulate(await load(fileOf(documents)), {}, model.settings).output();
    expect(model.calls[1].text).toContain("Use [CREDENTIAL_1] today.");
  });
});
