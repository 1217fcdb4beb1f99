import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { modelServer } from "../../support/model-servers.ts";
import { cli, ROOT, startCli } from "../../support/processes.ts";
import { newStore, temporaryFolder } from "../../support/stores.ts";
import { httpServer } from "../../support/http-server.ts";
import { calling, fileOf, pipeline, role, secret } from "./support.ts";

const example = (name) => `${ROOT}examples/teams/${name}.yaml`;
const env = { TROUPE_KEYRING: "off" };

test("troupe resume takes --watch, which need not have been given at the start", async () => {
  const { flags } = newStore("embedded");
  await cli(["run", fileOf(pipeline([{ role: "a" }])), "--id", "base", "--provider", "mock", ...flags], { env });
  const { code, stderr } = await cli(["resume", "base", "--watch", ...flags], { env });
  expect(code).toBe(0);
  expect(stderr).not.toContain("has no effect");
});

describe("troupe run", () => {
  test("runs the example pipeline, with a line for each step event", async () => {
    const args = [
      "run",
      example("release-notes"),
      "--provider",
      "mock",
      "--watch",
      "--json",
      "--input",
      '{"changes": "x"}',
    ];
    const { code, stdout, stderr } = await cli([...args, ...newStore("embedded").flags], { env });
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      output: "mock response\n\n## Upgrading\n\nmock response\n",
      steps: ["sorter", "notes", "upgrade"].map((name) => ({ name, phase: "Succeeded" })),
    });
    expect(stderr.match(/^\[running\] /gm)).toHaveLength(3);
    expect(stderr).toMatch(/^\[done\] notes \(\d+ tokens, \$0\.0000, [\d.]+ s\): mock response$/m);
    expect(stderr).not.toContain("warning");
  });

  test("exits with 1 for a failed step, and with 2 and a line for a missing input", async () => {
    const validate = { contains: "^#", onFailure: "retry", maxRetries: 1 };
    const file = fileOf([
      pipeline([{ role: "a" }], {}, "other"),
      pipeline([{ role: "a", validate }], { inputs: [{ name: "topic", required: true }] }),
    ]);
    const args = [
      "run",
      file,
      "--team",
      "crew",
      "--provider",
      "mock",
      "--watch",
      "--json",
      ...newStore("embedded").flags,
    ];
    const [refused, failed] = await Promise.all([
      cli(args, { env }),
      cli([...args, "--input", '{"topic": 1}'], { env }),
    ]);
    const line =
      readFileSync(file, "utf8")
        .split("\n")
        .findIndex((text) => text.includes("topic")) + 1;
    expect([refused.code, refused.stderr]).toEqual([
      2,
      expect.stringContaining(`"topic" is missing (${file}:${line}:`),
    ]);
    expect(failed.code).toBe(1);
    expect(failed.stderr).toMatch(/\[retry 1\] a: .*\n\[running\] a\n\[failed\] a /);
    expect(JSON.parse(failed.stdout)).toMatchObject({
      error: { code: "VALIDATION_FAILED" },
      steps: [{ phase: "Failed", validationAttempts: 2 }],
    });
  });

  test("redirects a host with --url, and stores nothing of a Secret", async () => {
    const [named, other] = [
      await httpServer(),
      await httpServer(({ path }) => (path === "/tools/list" ? { tools: [] } : path === "/look" ? "seen" : 404)),
    ];
    const model = await modelServer("openai", [calling("look", {}), "done"], { key: "SECRET-key-value" });
    const fields = {
      systemPromptRef: { secretKeyRef: { name: "s", key: "prompt" } },
      envFrom: [{ secretRef: { name: "s" } }],
      tools: [{ name: "look", url: `${named.url}/look` }],
      mcpServers: [{ name: "m", url: named.url, auth: { tokenSecretRef: { name: "s", key: "token" } } }],
    };
    const values = {
      prompt: "SECRET prompt",
      token: "SECRET-token",
      OPENAI_API_KEY: "SECRET-key-value",
      OPENAI_BASE_URL: model.url,
    };
    const files = [fileOf(secret("s", values)), fileOf(pipeline([{ role: "a" }], { roles: [role("a", fields)] }))];
    const data = temporaryFolder();
    const unset = { ...env, OPENAI_API_KEY: "", OPENAI_BASE_URL: "" };
    const { code, stderr } = await cli(["run", ...files, "--data", data, "--url", `${named.url}=${other.url}`], {
      env: unset,
    });

    expect([code, named.requests]).toEqual([0, []]);
    expect(model.requests[1].body.messages).toMatchObject([{ content: "SECRET prompt" }, {}, {}, { content: "seen" }]);
    expect(other.requests[0].headers.authorization).toBe("Bearer SECRET-token");
    const paths = readdirSync(data, { recursive: true }).map((name) => join(data, name));
    const stored = paths
      .filter((path) => statSync(path).isFile())
      .map((path) => readFileSync(path, "latin1"))
      .join();
    expect(stored).toContain("secretKeyRef");
    for (const value of Object.values(values)) expect((stored + stderr).includes(value), value).toBe(false);
  });
});

test("troupe node serves the example's webhook, and the other example is routed", async () => {
  const { flags } = newStore("embedded");
  const node = startCli(["node", example("front-desk"), "--provider", "mock", "--http", "0", ...flags], {
    env: { ...env, TROUPE_WEBHOOK_TOKEN: "sesame" },
  });
  const routed = cli(
    ["run", example("workshop"), "--provider", "mock", "--json", "--input", '{"problem": "x"}', ...flags],
    { env },
  );
  await node.printed(/Serving http\S+\n/);
  const [url] = /http:\S+/.exec(node.output.stderr);
  const request = { method: "POST", body: '{"question": "When?"}', headers: { authorization: "Bearer sesame" } };
  expect(await (await fetch(`${url}/triggers/default/ask/fire?mode=sync`, request)).json()).toMatchObject({
    output: "mock response",
  });
  expect(JSON.parse((await routed).stdout).steps).toMatchObject([{ name: "route", resolvedAgent: "mechanic" }]);
});

test(
  "a team that is killed halfway finishes on a node with no files, which reads its artifact",
  { tags: "slow" },
  async () => {
    const store = newStore("nats");
    const [folder, base] = [temporaryFolder(), temporaryFolder()];
    mkdirSync(join(base, "one"));
    writeFileSync(join(base, "one", "notes.txt"), "From the first node");
    writeFileSync(join(folder, "three.md"), "You are three, from a file.");
    const steps = [
      { role: "one", outputArtifacts: [{ name: "notes.txt" }] },
      { role: "two", dependsOn: ["one"] },
      { role: "three", dependsOn: ["two"], inputArtifacts: { notes: "one.notes.txt" } },
    ];
    const roles = [role("one"), role("two"), role("three", { systemPromptRef: { fileRef: { path: "three.md" } } })];
    const file = fileOf(
      pipeline(steps, { roles, output: "{{ .steps.one.output }} {{ .steps.three.output }}" }),
      "team.yaml",
      folder,
    );
    const model = await modelServer("openai", ["first", { text: "lost for good", breaks: "stall" }, "second", "third"]);

    const first = startCli(["run", file, "--id", "r", ...store.flags], {
      env: { ...model.env, AGENT_ARTIFACT_DIR: base },
    });
    await expect.poll(() => model.requests.length).toBe(2);
    await first.kill();
    for (const path of [folder, base]) rmSync(path, { recursive: true });
    startCli(["node", ...store.flags], { env: model.env, cwd: temporaryFolder() });

    const result = await (await store.client()).run("r").result();
    expect(result).toMatchObject({ output: "first third", steps: Array(3).fill({ phase: "Succeeded" }) });
    const speakers = model.requests.map(({ body }) => /You are (\w+)/.exec(body.messages[0].content)[1]);
    expect(speakers).toEqual(["one", "two", "two", "three"]);
    expect(model.requests[3].body.messages[1].content).toContain("From the first node");
  },
);
