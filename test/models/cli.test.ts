import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { atTerminal, folderWith } from "../cli/support.ts";
import { KEY, modelServer } from "../support/model-servers.ts";
import { cli, ROOT, startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";

const RESEARCH = `${ROOT}examples/research/research.ts`;
const HELPER = `import { agent, workflow } from "troupe";
export default workflow("help").start(agent({ id: "helper", attempts: 2 })).build();`;

const helper = (input = "Hello") => {
  const file = join(folderWith({ "helper.ts": HELPER }), "helper.ts");
  return ["run", file, "--input", JSON.stringify(input), ...newStore("embedded").flags];
};

test("the research example runs on the mock", async () => {
  const { code, stdout } = await cli(["run", RESEARCH, "--provider", "mock", ...newStore("embedded").flags]);
  expect([code, stdout]).toEqual([0, "mock response\n"]);
});

test("the research example runs with a key, which is in no store or log", async () => {
  const finding = JSON.stringify({ question: "Why?", answer: "The moon.", sources: [] });
  const plan = JSON.stringify({ topic: "Tides", questions: ["Why?", "When?"] });
  const quoting = { status: 500, message: `Failed for ${KEY}`, headers: { "retry-after": "0" } };
  const server = await modelServer("openai", [quoting, plan, finding, finding, "# Tides", "VALID"]);
  const store = newStore("embedded");
  const args = [
    "run",
    RESEARCH,
    "--model",
    "gpt-4o-mini",
    "--max-cost",
    "0.25",
    "--json",
    "--show-tokens",
    ...store.flags,
  ];
  const { stdout, stderr } = await cli(args, { env: { ...server.env, TROUPE_LOG: "trace" } });

  expect(JSON.parse(stdout)).toMatchObject({
    output: "# Tides",
    usage: { inputTokens: 500, costUsd: expect.closeTo(0.000135, 9) },
  });
  expect(stderr).toContain("Failed for [CREDENTIAL]");
  expect(stderr).toContain("writer: # Tides\n");
  const files = readdirSync(store.options.data, { withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = files.map(({ name }) => readFileSync(join(store.options.data, name), "latin1")).join();
  expect(stored).toContain("The moon.");
  expect(stored + stdout + stderr).not.toContain(KEY);
});

test("the flags set the gates, the prices and the sanitizer", async () => {
  const server = await modelServer("local", ["Hello."]);
  const local = [...helper("ada@example.com 10.0.0.1"), "--json", "--local-url", server.origin];
  const result = async (...flags) => JSON.parse((await cli([...local, ...flags])).stdout);

  expect((await result("--model", "local/big", "--no-local")).error.code).toBe("LOCAL_DISABLED");
  expect((await result("--model", "local/big-cloud", "--provider", "auto")).error.message).toContain("--allow-cloud");
  expect(server.connections()).toBe(0);
  const { usage } = await result(
    "--model",
    "local/big-cloud",
    "--allow-cloud",
    "--price",
    "big=10000/0",
    "--reveal",
    "ip",
    "--no-stream",
  );
  expect(usage.costUsd).toBe(1);
  expect(server.requests[0].body).toMatchObject({ stream: false, messages: [{ content: "[EMAIL_1] 10.0.0.1" }] });
});

test("a terminal shows tokens as they come, and no control codes of the model's", async () => {
  let finish;
  const text = "First \x1b[2Jwords, and then some more that come later on, much later on.";
  const server = await modelServer("local", [{ text, breaks: new Promise((resolve) => (finish = resolve)) }]);
  const terminal = atTerminal([...helper(), "--model", "local/big", "--local-url", server.origin, "--json"]);
  await terminal.shows("helper: First");
  finish();
  const { code, screen } = await terminal.exited;
  expect([code, screen.includes("\x1b[2J")]).toEqual([0, false]);
});

test(
  "on NATS, a run's provider does not answer the other runs that its process works on",
  { tags: "slow" },
  async () => {
    const source = `import { agent, executor, workflow } from "troupe";
    const wait = executor({ id: "wait", execute: async (text, ctx) => (text === "Wait" && (await ctx.sleep(1e6)), text) });
    export default workflow("help").start(wait).edge(wait, agent({ id: "helper", model: "local/big" })).build();`;
    const server = await modelServer("local", ["A real reply."]);
    const store = newStore("nats");
    const run = ["run", join(folderWith({ "help.ts": source }), "help.ts"), ...store.flags];
    startCli([...run, "--input", '"Wait"', "--provider", "mock", "--local-url", server.origin]);
    await cli([...run, "--input", '"Hello"', "--id", "other", "--detach"]);
    expect(await (await store.client()).run("other").output()).toBe("A real reply.");
  },
);
