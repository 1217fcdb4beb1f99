import { open } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { modelServer } from "../support/model-servers.ts";
import { MODELS, runAgent, runCall } from "./support.ts";

const NOW = { "retry-after": "0" };
const LONG = "A reply that is long enough to be cut in half.";

describe.each(Object.entries(MODELS))("%s", (provider, model) => {
  const name = model.replace(/^(local|nvidia)\//, "");

  test.each([
    ["MODEL_UNAUTHORIZED", { status: 401, message: "This key was revoked" }],
    ["UNKNOWN_MODEL", { status: 404, message: "We have no such thing" }],
    ["CONTEXT_OVERFLOW", { status: 400, message: "prompt is too long: 300000 tokens" }],
    ["MODEL_REJECTED", { status: 400, message: "temperature is out of range" }],
    ["MODEL_REJECTED", { status: 429, message: "insufficient_quota" }],
    ["MODEL_REFUSED", { finish: "refusal", text: "I cannot help" }],
    ["MODEL_TRUNCATED", { finish: "length", text: "It was a" }],
  ])("%s names the model and is not tried again, even by the executor (%#)", async (code, reply) => {
    const server = await modelServer(provider, () => reply);
    const { error, usage } = await runAgent({ model, retry: { attempts: 3 } }, "Hello", server.settings);

    expect(error).toMatchObject({ code, message: expect.stringContaining(`"${name}" (${provider})`) });
    expect(error.message).toMatch(reply.message ?? /I cannot help|content_filter|SAFETY|truncated/);
    expect(server.requests).toHaveLength(1);
    expect(usage.outputTokens).toBe(reply.status ? 0 : 20);
  });

  test("a lasting 429 is tried three times, and by one layer only", async () => {
    const server = await modelServer(provider, () => ({ status: 429, message: "Slow down", headers: NOW }));
    const { error } = await runCall({ model }, server.settings);
    expect(error.code).toBe("MODEL_RATE_LIMITED");
    expect(error.message).toContain("(HTTP 429): Slow down. It was tried 3 times.");
    expect(server.requests).toHaveLength(3);
  });
});

describe.each([
  ["openai", MODELS.openai],
  ["openai", "gpt-5.3-codex"],
  ["anthropic", MODELS.anthropic],
  ["gemini", MODELS.gemini],
])("%s (%s)", (provider, model) => {
  test.each([
    ["end", true, /cut off/],
    ["reset", true, /cut off/],
    ["stall", true, /stalled/],
    ["error", true, /Overloaded/],
    ["end", false, /cut off/],
    ["stall", false, /stalled/],
  ])("a reply that breaks by %s (stream: %s) is an error with one done", async (breaks, stream, cause) => {
    const server = await modelServer(provider, [{ text: LONG, breaks }]);
    const tokens = [];
    const settings = {
      ...server.settings,
      ...(breaks === "stall" && { stallMs: 200 }),
      tokens: (token) => tokens.push(token),
    };
    const { error } = await runCall({ model, stream, attempts: 1 }, settings);

    expect(error).toMatchObject({ code: "MODEL_UNAVAILABLE", message: expect.stringMatching(cause) });
    expect(tokens.filter(({ done }) => done)).toEqual([tokens.at(-1)]);
    expect(tokens.at(-1).error).toBe(error.message);
  });

  test("a cut stream is tried again, tells its readers so, and is paid for", async () => {
    const server = await modelServer(provider, [{ text: LONG, breaks: "end" }, LONG]);
    const tokens = [];
    const { output, usage } = await runCall({ model }, { ...server.settings, tokens: (token) => tokens.push(token) });

    expect(output.text).toBe(LONG);
    expect(tokens.reduce((text, { delta, restart }) => (restart ? "" : text) + delta, "")).toBe(LONG);
    expect(tokens.filter(({ done }) => done)).toHaveLength(1);
    expect(usage.outputTokens).toBeGreaterThan(20);
    expect(output.usage.outputTokens).toBe(usage.outputTokens);
  });
});

test("Retry-After is honoured, in seconds and as a date, and a wait of hours fails at once", async () => {
  const later = new Date(Date.now() + 3_600_000).toUTCString();
  const server = await modelServer(
    "openai",
    [1, later].map((wait) => ({ status: 503, headers: { "retry-after": wait } })),
  );
  const { error } = await runCall({ model: MODELS.openai }, server.settings);

  const [first, second, third] = server.requests;
  expect(second.at - first.at).toBeGreaterThan(990);
  expect(third).toBeUndefined();
  expect(error.message).toMatch(/asks for a wait of 3\d{3} s/);
});

test("a connection that is dropped names the address", async () => {
  const server = await modelServer("local", (_, __, response) => void response.writeHead(200).destroy());
  const { error } = await runCall({ model: MODELS.local, attempts: 1 }, server.settings);
  expect(error).toMatchObject({
    code: "MODEL_UNAVAILABLE",
    message: expect.stringContaining(`reached at ${server.origin}`),
  });
});

test("a page in place of a reply says so", async () => {
  const page = (_, __, response) => void response.writeHead(200, { "content-type": "text/html" }).end("<html>");
  const { error } = await runCall({ model: MODELS.local }, (await modelServer("local", page)).settings);
  expect(error).toMatchObject({ code: "MODEL_FAILED", message: expect.stringContaining("unknown form") });
});

test("timeoutMs ends a call whose provider never answers", async () => {
  const { error } = await runCall(
    { model: "slow", timeoutMs: 20 },
    scriptedModel(() => new Promise(() => {})).settings,
  );
  expect(error).toMatchObject({ code: "TIMEOUT", message: 'The model "slow" (scripted) timed out after 20 ms.' });
});

test("a user's provider is tried again for a passing status only", async () => {
  const busy = Object.assign(new Error("Busy"), { status: 503, headers: NOW });
  expect((await runCall({}, scriptedModel([busy, "Yes."]).settings)).output.text).toBe("Yes.");
  expect((await runCall({}, scriptedModel([new Error("A bug"), "Yes."]).settings)).error.message).toContain(
    "failed: A bug",
  );
});

test("allowTruncated gives the part that there is", async () => {
  const { output } = await runCall(
    { allowTruncated: true },
    scriptedModel([{ text: "It was", finishReason: "length" }]).settings,
  );
  expect(output).toMatchObject({ text: "It was", finishReason: "length" });
});

test.each([
  [{}, "UNKNOWN_MODEL", "--model NAME"],
  [{ model: "big", provider: "acme" }, "UNKNOWN_MODEL", '"big" has the unknown provider "acme"'],
  [{ model: "mock", messages: [{ role: "robot", content: "" }] }, "INVALID_INPUT", "Message 1"],
  [{ model: "x", baseUrl: "localhost:80" }, "INVALID_ARGUMENT", "http://"],
])("the request %j is refused", async (request, code, words) => {
  expect((await runCall(request, {})).error).toMatchObject({ code, message: expect.stringContaining(words) });
});

test.each([
  [{ provider: "mokc" }, 'no provider "mokc"'],
  [{ allowCloud: "false" }, "true or false"],
  [{ localUrl: "http://me:hunter2@127.0.0.1" }, "cannot hold a user or a password"],
  [{ providers: { acme: {} } }, "needs a generate function"],
  [{ prices: { big: 3 } }, "prices.big must be an object"],
  [{ sanitizer: { emails: false } }, 'Did you mean "email"?'],
  [{ sanitizer: { rules: [{ name: "order", pattern: "(" }] } }, "bad pattern"],
])("open refuses %j", async (settings, words) => {
  await expect(open({ data: ":memory:", ...settings })).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining(words),
  });
});

test.each([
  [undefined, "gave undefined"],
  [{ content: "Hi" }, "gave content"],
  [{ toolCalls: [{ function: { name: "look" } }] }, "gave toolCalls"],
  [{ text: "Hi", usage: { input: 1 } }, "gave a usage"],
])("a user's provider that gives %j is an error, and no empty reply", async (answer, problem) => {
  const { error } = await runCall({ provider: { offline: true, generate: () => answer } }, {});
  expect(error.message).toContain(problem);
});
