import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { serve } from "../agents/support.ts";
import { modelServer } from "../support/model-servers.ts";
import { cli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { fileOf, pipeline, resource, role } from "../formats/teams/support.ts";
import { folderWith } from "./support.ts";

const SECRET = "Zq81notReal4x";

const flowOf = (use, fields) => ({ flow: "f", nodes: [{ id: "a", use, with: fields }] });
const teamWith = (fields) => pipeline([{ role: "a" }], { roles: [role("a", fields)] });

/** A folder with one workflow, whose run `r` is stored but not yet worked on. */
async function detached(documents, ...flags) {
  const cwd = folderWith({});
  fileOf(documents, "w.yaml", cwd);
  const troupe = (...args) => cli(args, { cwd, env: { TROUPE_KEYRING: "off" } });
  expect(await troupe("run", "w.yaml", "--id", "r", "--detach", ...flags)).toMatchObject({ code: 0 });
  return { cwd, troupe, stored: () => readFileSync(join(cwd, ".troupe/store.mdb"), "latin1") };
}

describe("a flag's URL with a secret", () => {
  test("is not stored, and --local-url is asked for again", async () => {
    const choices = [{ message: { content: "Hello" }, finish_reason: "stop" }];
    const model = await serve((_, response) =>
      response.setHeader("content-type", "application/json").end(JSON.stringify({ choices })),
    );
    const flag = ["--local-url", `${model.url}/v1?key=${SECRET}`];
    const { troupe, stored } = await detached(flowOf("ai.generate", { model: "local/m", prompt: "Hi" }), ...flag);

    const refused = await troupe("resume", "r");
    expect(refused.code).not.toBe(0);
    expect(refused.stderr).toMatch(/--local-url.*Give that flag again/);
    expect(await troupe("resume", "r", ...flag)).toMatchObject({ code: 0, stdout: expect.stringContaining("Hello") });
    expect(model.requests.map(({ url }) => url)).toEqual([`/v1/chat/completions?key=${SECRET}`]);
    expect(stored()).toContain("--local-url");
    expect(stored()).not.toContain(SECRET);
  });

  test("is not stored for --url, also when the request fails", async () => {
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
  await cli(["resume", "later", "--local-url", local.origin, ...flags]);
  expect(JSON.stringify(local.requests.at(-1).body)).toMatch(/redirection of .* was not stored/);
  expect(hook.requests).toHaveLength(2);
});

describe("a secret that is written into a file", () => {
  test.each([
    ["destructive", `rm -f old; echo password=${SECRET} >> made`],
    ["found to overwrite a file", `cp w.yaml old; echo password=${SECRET} >> made`],
  ])("is in no question or event of a command that is %s", async (_, command) => {
    const { cwd, troupe, stored } = await detached(flowOf("shell.run-command", { command }));
    writeFileSync(join(cwd, "old"), "kept");
    const asked = await troupe("resume", "r");
    expect(asked.stdout + asked.stderr).toContain("old; echo password=[CREDENTIAL] >> made");
    await troupe("answer", "r", "q1", "true");
    expect(await troupe("resume", "r")).toMatchObject({ code: 0 });
    expect(readFileSync(join(cwd, "made"), "utf8")).toContain(SECRET);
    expect(stored()).not.toContain(SECRET);
  });

  test.each([
    ["as it is", `{ headers: { Authorization: "Bearer ${SECRET}" } }`],
    ["with an escape", `{ headers: { Authorization: "Bearer\\x20${SECRET}" } }`],
    ["in a comment", `{} # token=${SECRET}`],
  ])("is not stored from an Arena's side file, where it stands %s", async (_, http) => {
    const steps = [{ id: "a", kind: "prompt", prompt_task: "sort" }];
    const spec = { prompt_configs: [{ file: "side/sort.yaml" }], tools: [{ file: "side/tool.yaml" }] };
    const arena = {
      kind: "Arena",
      metadata: { name: "desk" },
      spec: { ...spec, compositions: { main: { version: 1, steps } } },
    };
    const cwd = folderWith({ "arena.json": JSON.stringify(arena) });
    mkdirSync(join(cwd, "side"));
    writeFileSync(join(cwd, "side/sort.yaml"), "kind: PromptConfig\nspec: { task_type: sort, system_template: Sort. }");
    writeFileSync(
      join(cwd, "side/tool.yaml"),
      `kind: Tool\nmetadata: { name: t }\nspec:\n  description: Weighs.\n  http: ${http}\n`,
    );
    const { flags, options } = newStore("embedded");
    const started = await cli(
      ["run", "arena.json", "--input", '"x"', "--id", "r", "--detach", "--provider", "mock", ...flags],
      { cwd },
    );
    expect(started).toMatchObject({ code: 0 });
    expect(await cli(["resume", "r", ...flags])).toMatchObject({ code: 0 });
    const stored = readFileSync(join(options.data, "store.mdb"), "latin1");
    expect(stored).toContain("system_template");
    expect(stored).not.toContain(SECRET);
  });

  test("is sent but not stored, and a resume reads it from the file", async () => {
    const server = await serve((_, response) => response.end("ok"));
    const { troupe, stored } = await detached(
      flowOf("http.get", { url: server.url, headers: { Authorization: SECRET } }),
    );
    expect(await troupe("resume", "r")).toMatchObject({ code: 0 });
    expect(server.requests[0].headers.authorization).toBe(SECRET);
    expect(stored()).toContain("Authorization");
    expect(stored()).not.toContain(SECRET);
  });

  test("is named as what a resume lacks when the file is gone", async () => {
    const { cwd, troupe } = await detached(flowOf("http.get", { url: `http://127.0.0.1:1/?token=${SECRET}` }));
    rmSync(join(cwd, "w.yaml"));
    expect((await troupe("resume", "r")).stderr).toMatch(/secret .* is not stored .* not in \S+w\.yaml/);
  });

  const recipeOf = async (documents) => (await load(fileOf(documents), { onWarning: () => undefined })).recipe;
  const notifying = (webhook) => [
    pipeline([{ role: "a" }], { notifyRef: { name: "n" } }),
    resource("ArkNotify", "n", { channels: [{ type: "webhook", webhook }] }),
  ];
  const url = "https://example.com/a";

  test.each(
    Object.entries({
      "a plain word in a header": flowOf("http.get", { url, headers: { "x-api-key": "notReal" } }),
      "a query": flowOf("http.get", { url, query: { api_key: SECRET } }),
      "a body": flowOf("http.post", { url, body: { client_secret: SECRET } }),
      "a body's inner field": flowOf("http.post", { url, body: { user: { password: "notReal" } } }),
      "a body of text": flowOf("http.post", { url, body: `client_secret=${SECRET}&scope=all` }),
      "standard input": flowOf("shell.run-command", { command: "cat", stdin: `password=${SECRET}` }),
      "a URL with a placeholder": flowOf("http.get", { url: `https://ann:${SECRET}@example.com/{{ input.id }}` }),
      "a command": flowOf("shell.run-command", { command: `curl -u ann:${SECRET} example.com` }),
      "a program's arguments": flowOf("mcp.list-tools", { command: "server", args: ["--token", SECRET] }),
      "a program's variables": flowOf("mcp.list-tools", { command: "server", env: { STRIPE_KEY: SECRET } }),
      "a team's MCP server": teamWith({ mcpServers: [{ name: "s", url: `${url}?token=${SECRET}` }] }),
      "a ConfigMap": [teamWith({}), { kind: "ConfigMap", metadata: { name: "c" }, data: { OPENAI_API_KEY: SECRET } }],
      "a notification's address": notifying({ url: `${url}/${SECRET}` }),
      "a notification's header": notifying({ url, headers: [{ name: "Authorization", value: SECRET }] }),
    }),
  )("is left out of the stored source: %s", async (_, documents) => {
    const recipe = JSON.stringify(await recipeOf(documents));
    expect(recipe).toContain("[withheld ");
    expect(recipe).not.toContain("notReal");
  });

  test.each([
    flowOf("http.get", { url, headers: { Authorization: { credential: "CRM_TOKEN_2024x", prefix: "Bearer " } } }),
    flowOf("http.get", {
      url: `${url}?token={{ input.token }}`,
      headers: { Authorization: "Bearer {{ input.token }}" },
    }),
    flowOf("ai.generate", { prompt: "Is password=hunter2 weak?", credential: "OTHER_KEY" }),
  ])("is not seen where there is none (%#)", async (documents) => {
    expect(await recipeOf(documents)).not.toHaveProperty("secretsIn");
  });
});
