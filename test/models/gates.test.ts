import { callModel, executor, open, workflow } from "troupe";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { threaded } from "../fixtures/models.mjs";
import { KEY, modelServer } from "../support/model-servers.ts";
import { MODELS, runCall } from "./support.ts";

afterEach(() => void vi.restoreAllMocks());

/** The same server of the test's own, by an address that is not loopback and so stands for the cloud. */
const afar = (url) => url.replace("127.0.0.1", "0.0.0.0");

/** Nothing is sent, whatever the gate does. */
const unplugged = () => vi.spyOn(globalThis, "fetch").mockRejectedValue(new Error("Unplugged."));

test.each(Object.keys(MODELS))("with the cloud gate closed, %s is not connected to", async (provider) => {
  const server = await modelServer(provider, ["Hello."]);
  const credentials = vi.fn(() => KEY);
  const settings = { providers: { [provider]: { baseUrl: afar(server.url) } }, credentials };
  const { error } = await runCall({ model: MODELS[provider] }, settings);

  expect(error).toMatchObject({ code: "CLOUD_DISABLED", message: expect.stringMatching(/--allow-cloud.*allowCloud/) });
  expect([server.connections(), credentials.mock.calls.length]).toEqual([0, 0]);
  expect((await runCall({ model: MODELS[provider] }, { ...settings, allowCloud: true })).output.text).toBe("Hello.");
});

test.each([
  ["http://127.0.0.1.example.invalid", "CLOUD_DISABLED"],
  ["http://localhost.example.invalid", "CLOUD_DISABLED"],
  ["http://[2001:db8::1]", "CLOUD_DISABLED"],
  ["http://192.0.2.1", "CLOUD_DISABLED"],
  ["http://localhost:1", "LOCAL_DISABLED"],
  ["http://127.1:1", "LOCAL_DISABLED"],
  ["http://[::1]:1", "LOCAL_DISABLED"],
  ["http://[::ffff:127.0.0.1]:1", "LOCAL_DISABLED"],
])("with both gates closed, %s gives %s", async (localUrl, code) => {
  const fetch = unplugged();
  expect((await runCall({ model: MODELS.local }, { localUrl, allowLocal: false })).error.code).toBe(code);
  expect(fetch).not.toHaveBeenCalled();
});

test.each(["gpt-oss:120b-cloud", "glm-4.6:cloud"])(
  "Ollama's %s is the cloud, although its address is loopback",
  async (name) => {
    const server = await modelServer("local", ["Hello."]);
    const request = { model: `local/${name}` };
    expect((await runCall(request, server.settings)).error.code).toBe("CLOUD_DISABLED");
    expect(server.connections()).toBe(0);
    const { output } = await runCall(request, { ...server.settings, allowCloud: true, allowLocal: false });
    expect(output).toMatchObject({ text: "Hello.", usage: { costUsd: null } });
  },
);

test("a user's provider counts as the cloud unless it says otherwise, and the mock passes closed gates", async () => {
  const generate = vi.fn(() => "Hello.");
  expect((await runCall({ model: "acme/big" }, { providers: { acme: { generate } } })).error.code).toBe(
    "CLOUD_DISABLED",
  );
  expect(generate).not.toHaveBeenCalled();
  expect((await runCall({ model: "mock/big" }, { allowLocal: false })).output.text).toBe("mock response");
});

test.each([301, 302, 307, 308])("a redirect by %i gets around neither gate", async (status) => {
  const target = await modelServer("local", ["Hello."]);
  const path = "/chat/completions";
  const redirecting = (url) => modelServer("local", () => ({ status, headers: { location: url + path } }));

  const out = await runCall({ model: MODELS.local }, (await redirecting(afar(target.url))).settings);
  const localUrl = afar((await redirecting(target.url)).url);
  const back = await runCall({ model: MODELS.local }, { localUrl, allowCloud: true, allowLocal: false });
  expect([out.error.code, back.error.code, target.connections()]).toEqual(["CLOUD_DISABLED", "LOCAL_DISABLED", 0]);
});

test("a redirect that the gates allow is followed, without the key", async () => {
  const target = await modelServer("anthropic", ["Hello."], { key: null });
  const server = await modelServer("anthropic", [{ status: 307, headers: { location: `${target.url}/v1/messages` } }]);
  expect((await runCall({ model: MODELS.anthropic }, server.settings)).output.text).toBe("Hello.");
  expect(JSON.stringify(target.requests)).not.toContain(KEY);
});

test("a run cannot open its node's gates", async () => {
  const server = await modelServer("local", ["Hello."]);
  const settings = { localUrl: afar(server.url) };
  const { error } = await runCall({ model: MODELS.local, allowCloud: true }, settings);
  const opening = async () => runCall({ model: MODELS.local }, { ...settings, options: { allowCloud: true } });
  await expect(opening).rejects.toThrow('no option "options.allowCloud"');
  expect([error.code, server.connections()]).toEqual(["INVALID_ARGUMENT", 0]);
});

test("local calls queue, and one that waits too long fails", async () => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const server = await modelServer("local", () => held.then(() => "Hello."));
  const execute = (_, ctx) =>
    callModel(ctx, "ask", { model: MODELS.local, messages: [{ role: "user", content: "Hi" }] });
  const asking = workflow("asking")
    .start(executor({ id: "asker", execute }))
    .build();
  const troupe = await open({
    data: ":memory:",
    logLevel: "silent",
    ...server.settings,
    localConcurrency: 1,
    localQueueMs: 50,
  });
  onTestFinished(() => troupe.close());

  const first = await troupe.start(asking, null);
  await expect.poll(() => server.requests.length).toBe(1);
  expect((await (await troupe.start(asking, null)).result()).error.code).toBe("QUEUE_FULL");
  release();
  expect((await first.output()).text).toBe("Hello.");
  expect((await (await troupe.start(asking, null)).output()).text).toBe("Hello.");
  expect(server.requests).toHaveLength(2);
});

test("a thread, which has neither the node's gates nor its sanitizer, cannot call a model", async () => {
  const troupe = await open({ data: ":memory:", logLevel: "silent" });
  onTestFinished(() => troupe.close());
  expect((await (await troupe.start(threaded, null)).result()).error.message).toContain("outside cpu executors");
});
