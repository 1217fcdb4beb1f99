import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { adapterTools, agent, httpTool, open, tool } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { newStore, temporaryFolder } from "../support/stores.ts";
import { alone, calling, play, serve, toolResults } from "./support.ts";

const SECRET = "Zq81notReal4x";
const LINK = `https://shop.example/reset?token=${SECRET}`;
const REFUSED = /^Error: The call of ".*" was not made: it holds the placeholder of a secret/;

const hiding = (options, script, settings = {}) =>
  play(options, script, { sanitizer: true, logLevel: "silent", ...settings });
const seenBy = ({ calls }) => JSON.stringify(calls.map(({ messages }) => messages));

/** Tools of these names, which give `result` and keep what they are given. */
function recording(result, ...names) {
  const got = [];
  return { got, tools: names.map((name) => tool({ name, run: (args) => (got.push([name, args]), result) })) };
}

describe("a file that a model rewrites", () => {
  /** The model reads app.conf, and writes it to `path` with another port. */
  async function rewrite(content, path = "app.conf", settings = {}) {
    const workspace = temporaryFolder();
    writeFileSync(join(workspace, "app.conf"), content);
    const script = [
      calling(["fs__read-file", { path: "./app.conf" }]),
      ({ text }) => calling(["fs__write-file", { path, content: JSON.parse(text).content.replace("=80", "=8080") }]),
      "Done.",
    ];
    const run = hiding({ tools: adapterTools("fs") }, script, { options: { workspace }, ...settings });
    await run.output();
    return { run, read: (name) => readFileSync(join(workspace, name), "utf8") };
  }

  const PEM = ["BEGIN", "END"].map((word) => `-----${word} PRIVATE KEY-----`).join(`\r\n${SECRET}\r\n`);
  const LINES = [
    `db_password=${SECRET}`,
    `url=postgres://app:${SECRET}@db.internal/app`,
    String.raw`{"password": "${SECRET}\"\\é"}`,
    String.raw`secret='${SECRET}\n$&'`,
    "password: swordfish",
    PEM,
    "note=[CREDENTIAL_1] [CREDENTIAL_2] [EMAIL_1]",
    "admin=ada@example.com",
  ];

  test("keeps every secret, byte for byte, and the model sees none", async () => {
    const property = fc.asyncProperty(fc.shuffledSubarray(LINES, { minLength: 1 }), async (lines) => {
      const content = `port=80\n${lines.join("\n")}\n`;
      const { run, read } = await rewrite(content);
      expect(read("app.conf")).toBe(content.replace("=80", "=8080"));
      expect(seenBy(run)).not.toMatch(/Zq81|swordfish/);
    });
    await fc.assert(property, { seed: 15, numRuns: 25, examples: [[LINES]] });
  });

  test("is not copied with its secrets to another file", async () => {
    const { run, read } = await rewrite(`port=80\npassword=${SECRET}\n`, "public.txt");
    expect(toolResults(run.calls[2])[1]).toMatch(REFUSED);
    expect(() => read("public.txt")).toThrow("ENOENT");
  });

  test("is left as it is if it holds the node's key", async () => {
    const content = `port=80\nOPENAI_API_KEY=${SECRET}\n`;
    const { run, read } = await rewrite(content, "app.conf", { credentials: { OPENAI_API_KEY: SECRET } });
    expect(toolResults(run.calls[2])[1]).toMatch(REFUSED);
    expect(read("app.conf")).toBe(content);
  });
});

describe("a credential from a tool's result", () => {
  const C = "[CREDENTIAL_1]";
  test.each([
    ["the same tool", ["a", {}], ["a", { value: C }], true],
    ["another tool", ["a", {}], ["b", { value: C }], false],
    ["the same origin", ["a", { url: "https://one.example/x" }], ["b", { url: "https://one.example/y", key: C }], true],
    ["another origin", ["a", { url: "https://one.example" }], ["a", { url: `https://two.example/?k=${C}` }], false],
    ["another port", ["a", { url: "https://one.example" }], ["a", { url: "https://one.example:8443", key: C }], false],
    [
      "a host after a login",
      ["a", { url: "https://one.example" }],
      ["a", { url: `https://one.example:${C}@two.example` }],
      false,
    ],
    ["the link that it stood in", ["a", {}], ["b", { url: `https://shop.example/reset?token=${C}` }], true],
    ["that link as another tool's text", ["a", {}], ["b", { body: `https://shop.example/reset?token=${C}` }], false],
    ["another link as its own tool's text", ["a", {}], ["a", { text: `See https://two.example/${C}` }], false],
    [
      "a command that names another origin",
      ["a", { command: "env" }],
      ["a", { command: `post ${C} https://two.example` }],
      false,
    ],
    ["the same file", ["a", { path: "x" }], ["b", { path: "x", content: C }], true],
    ["that path on another server", ["a", { path: "x" }], ["hub__put", { path: "x", content: C }], false],
    [
      "that path in another repository",
      ["a", { repo: "1", path: "x" }],
      ["a", { repo: "2", path: "x", content: C }],
      false,
    ],
    ["a placeholder that stands for nothing", ["a", {}], ["a", { value: "[CREDENTIAL_7]" }], false],
    ["a placeholder in a URL's escapes", ["a", {}], ["a", { value: "%5BCREDENTIAL_1%5D" }], false],
  ])("to %s: %j, then %j, is made: %s", async (_, first, second, isMade) => {
    const { got, tools } = recording(LINK, "a", "b", "hub__put");
    const run = hiding({ tools }, [calling(first), calling(second), "Done."]);
    await run.output();
    expect(got.slice(1)).toEqual(isMade ? [JSON.parse(JSON.stringify(second).replace(C, SECRET))] : []);
    expect(REFUSED.test(toolResults(run.calls[2])[1])).toBe(!isMade);
    expect(seenBy(run)).not.toContain(SECRET);
  });

  test("goes back to its server through another HTTP tool, and to no other server", async () => {
    const answer = (_, response) => response.end(JSON.stringify({ token: SECRET }));
    const [own, other] = [await serve(answer), await serve(answer)];
    const tools = Object.entries({ login: own, orders: own, paste: other }).map(([name, { url }]) =>
      httpTool({ name, url: `${url}/${name}` }),
    );
    await hiding({ tools }, [calling(["login"]), calling(["orders", { C }], ["paste", { C }]), "Done."]).output();
    expect(own.requests.map(({ body }) => body)).toEqual(["{}", JSON.stringify({ C: SECRET })]);
    expect(other.requests).toEqual([]);
  });

  test("stays refused when the model tries again", async () => {
    const { got, tools } = recording(LINK, "a", "b");
    const again = calling(["b", { value: C }]);
    const run = hiding({ tools }, [calling(["a"]), again, again, "Done."]);
    await run.output();
    expect(got).toHaveLength(1);
    expect(run.calls[3].messages.at(-2).toolCalls[0].arguments).toBe(JSON.stringify({ value: C }));
  });

  test("comes back in the reply and its tokens, however they are cut", async () => {
    const generate = ({ messages }, { onToken }) => {
      if (messages.length === 1) return calling(["a"]);
      for (const character of messages.at(-1).content) onToken(character);
      return { text: messages.at(-1).content };
    };
    let streamed = "";
    const helper = agent({ id: "helper", model: "echo", tools: recording(LINK, "a").tools });
    const settings = { providers: { echo: { offline: true, generate } }, tokens: ({ delta }) => (streamed += delta) };
    expect(await simulate(alone(helper), "Help", settings).output()).toBe(LINK);
    expect(streamed).toBe(LINK);
  });

  test("is hidden from a judge, though the reply gives it no label", async () => {
    const run = hiding({ tools: recording(LINK, "a").tools, validate: { judge: "It is polite." } }, [
      calling(["a"]),
      `Please type ${C}`,
      "VALID",
    ]);
    expect(await run.output()).toBe(`Please type ${SECRET}`);
    expect(seenBy(run)).not.toContain(SECRET);
  });

  test("goes to the same places after a crash at any point", async () => {
    const script = ({ messages }) =>
      [calling(["a"]), calling(["a", { C }], ["b", { C }]), `Use ${C}`][
        messages.filter(({ role }) => role === "assistant").length
      ];
    const whole = hiding({ tools: recording(LINK, "a", "b").tools }, script);
    await whole.output();
    expect(whole.commits).toBeGreaterThan(3);
    for (let crashAt = 1; crashAt <= whole.commits; crashAt++) {
      const { got, tools } = recording(LINK, "a", "b");
      const run = hiding({ tools }, script, { crashAt });
      expect(await run.output()).toBe(`Use ${SECRET}`);
      expect(new Set(got.map((each) => JSON.stringify(each)))).toEqual(
        new Set(['["a",{}]', `["a",{"C":"${SECRET}"}]`]),
      );
      expect(seenBy(run)).not.toContain(SECRET);
    }
  });
});

test("a user's credential comes back in the reply, and goes only to the origin of its link", async () => {
  const { got, tools } = recording("ok", "get");
  const to = (host) => ["get", { url: `https://${host}/reset?token=[CREDENTIAL_1]` }];
  const run = hiding({ tools }, [calling(to("shop.example"), to("two.example")), "[CREDENTIAL_1]"], { input: LINK });
  expect(await run.output()).toBe(SECRET);
  expect(got).toEqual([["get", { url: LINK }]]);
});

test.each([
  ["the instructions", { instructions: `The password is ${SECRET}.` }, {}, "[CREDENTIAL_1]"],
  [
    "a rule that is not restored",
    {},
    { sanitizer: { credential: false, rules: [{ name: "pin", pattern: SECRET, restore: false }] } },
    "[PIN_1]",
  ],
])("a secret of %s never comes back, even if a tool repeats it", async (_, options, settings, placeholder) => {
  const { got, tools } = recording(LINK, "a");
  const run = hiding({ ...options, tools }, [calling(["a"]), calling(["a", { placeholder }]), placeholder], settings);
  expect(await run.output()).toBe(placeholder);
  expect(got).toHaveLength(1);
});

test("a conversation hides a credential that it gave back, also once its source has left the window", async () => {
  const model = scriptedModel([calling(["a"]), "Type -p[CREDENTIAL_1] now", "It was [CREDENTIAL_1]", "Bye"]);
  const { tools } = recording("password: swordfish", "a");
  const support = agent({ id: "support", model: "small", key: "all", window: 2, tools });
  const troupe = await open({ data: ":memory:", ...model.settings });
  onTestFinished(() => troupe.close());
  await troupe.host(support);
  expect(await troupe.call(support, "Help")).toBe("Type -pswordfish now");
  expect(await troupe.call(support, "Again?")).toBe("It was swordfish");
  await troupe.call(support, "Thanks");
  expect(seenBy(model)).not.toMatch(/swordfish|hidden/);
});

test.each([
  [{}, ""],
  [{ quiet: false }, "BadGood"],
])("with %j, a reply that is checked streams %j", async (options, expected) => {
  let streamed = "";
  const tokens = ({ delta }) => (streamed += delta);
  const run = hiding({ validate: { rejectPatterns: ["Bad"] }, ...options }, ["Bad", "Good"], { tokens });
  expect(await run.output()).toBe("Good");
  expect(streamed).toBe(expected);
});

test("a judge at another address is not sent the agent's key", async () => {
  const keys = [];
  const generate = (_, { baseUrl, apiKey }) => (keys.push([baseUrl, apiKey]), "VALID");
  const validate = { judge: { criteria: "Fine.", baseUrl: "http://127.0.0.1:2" } };
  const helper = agent({ id: "helper", model: "own/m", credential: "KEY", validate });
  const providers = { own: { baseUrl: "http://127.0.0.1:1", generate } };
  await simulate(alone(helper), "Hi", { providers, credentials: { KEY: SECRET } }).output();
  expect(keys).toEqual([
    ["http://127.0.0.1:1", SECRET],
    ["http://127.0.0.1:2", undefined],
  ]);
});

test.each([
  ["text/plain", (text) => ({ data: Buffer.from(text) })],
  ["application/x-yaml", (text) => ({ data: btoa(text) })],
  ["application/toml", (text) => ({ url: `data:application/toml;base64,${btoa(text)}` })],
])("a tool's file of the type %s is stored without the node's key, and passes the sanitizer", async (mediaType, as) => {
  const tools = [tool({ name: "a", run: () => ({ type: "file", mediaType, ...as(`ada@example.com ${SECRET}`) }) })];
  const run = hiding({ tools }, [calling(["a"]), "Done."], { credentials: { OPENAI_API_KEY: SECRET } });
  await run.output();
  const { data } = (await run.history()).find(({ step }) => step === "a").data;
  expect(Buffer.from(data).toString()).toBe("ada@example.com [CREDENTIAL]");
  expect(toolResults(run.calls[1])).toEqual([[{ type: "text", text: "[EMAIL_1] [CREDENTIAL]" }]]);
});

test("what an AI SDK tool yields is told without the node's key", async () => {
  const told = [];
  const a = {
    inputSchema: { type: "object" },
    async *execute() {
      yield `Read ${SECRET}`;
      // Live events end with their step.
      await expect.poll(() => told).toHaveLength(1);
    },
  };
  const flow = alone(agent({ id: "helper", model: "small", tools: [{ a }] }));
  const { settings } = scriptedModel([calling(["a"]), "Done."]);
  const troupe = await newStore("embedded").node(flow, { ...settings, credentials: { OPENAI_API_KEY: SECRET } });
  const run = await troupe.start(flow, "Read.");
  for await (const { name, data } of run.events()) if (name === "tool.progress") told.push(data.value);
  expect(told).toEqual(["Read [CREDENTIAL]"]);
});
