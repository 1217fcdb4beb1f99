import * as library from "troupe";
import * as server from "troupe/server";
import * as testing from "troupe/testing";
import { describe, expect, test } from "vitest";
import { line, node } from "../support/graphs.ts";
import { newStore } from "../support/stores.ts";

const { adapter, agent, executor, open, tool, workflow } = library;

const pass = (message) => message;
const [a, b] = [node("a", pass), node("b", pass)];
const graph = line(a);
const keyed = executor({ id: "keyed", key: () => "one", execute: pass });
const inMemory = { data: ":memory:" };
const broker = { url: "mqtts://127.0.0.1" };
const stray = { zzz: 1 };

async function errorOf(attempt) {
  try {
    await attempt();
  } catch (error) {
    return error;
  }
}

async function expectRefusal(attempt, text, code = "INVALID_ARGUMENT") {
  expect(await errorOf(attempt)).toMatchObject({ code, message: expect.stringContaining(text) });
}

async function expectGuarded(attempt, code?) {
  await expectRefusal(() => attempt(stray), 'has no option "zzz"', code);
  await expectRefusal(() => attempt(5), "takes an object of options, not a number", code);
}

/** Gives what a handler's use of its context throws. */
async function inHandler(use) {
  const { error } = await testing.simulate(line(node("user", (_, ctx) => use(ctx))), null).result();
  if (error) throw error;
}

describe("every exported function", () => {
  const exported = { ...library, ...server, ...testing };
  /** The arguments that come before the options, where these are not the first. */
  const before = {
    ...{ load: ["a.yaml"], loadAll: ["a.yaml"], checkFiles: ["a.yaml"], runFlow: ["a.yaml"], runTeam: ["a.yaml"] },
    ...{ checkInput: [graph, 1], simulate: [graph, 1], replay: ["run.troupe", graph], runComposition: [{}, 1] },
    ...{ callModel: [{}, "step"], embed: [{}, "step"], callEdgeFunction: ["a.json", "f", {}] },
    ...{ chatHandler: [{}, {}], agUiHandler: [{}, {}], mcpHandler: [{}] },
    ...{ serveApi: [{}], sweep: [{}, "run"], casesFromRuns: [{}], settleEdits: [{}, "run"] },
    ...{ wipeStore: ["a.backup"] },
  };
  const withoutOptions = [
    ...["adapterTools", "cancelFlow", "diffRuns", "hasStore", "isEdgeFile", "listSweeps", "loadAdapters"],
    ...["loadDevices", "loadTools", "pauseFlow", "provide", "readArtifact", "readSweep", "resumeFlow"],
    ...["fromActor", "scriptedModel", "shrinkStore", "stagedEdits", "systemCredentials"],
  ];
  const testedBelow = ["adapter", "executor", "workflow"];
  const names = Object.keys(exported).filter(
    (name) =>
      typeof exported[name] === "function" &&
      /^[a-z]/.test(name) &&
      ![...withoutOptions, ...testedBelow].includes(name),
  );

  test.each(names)("%s refuses an unknown option, and what is no object", (name) =>
    expectGuarded((options) => exported[name](...(before[name] ?? []), options)),
  );
});

test.each(
  Object.entries({
    start: (options, troupe) => troupe.start(graph, 1, options),
    runs: (options, troupe) => troupe.runs(options),
    prune: (options, troupe) => troupe.prune(options),
    erase: (options, troupe) => troupe.erase(options),
    call: (options, troupe) => troupe.call(keyed, 1, options),
    send: (options, troupe) => troupe.send(keyed, 1, options),
    deliver: (options, troupe) => troupe.deliver(graph, options),
    permit: (options, troupe) => troupe.permit("p", options),
    serve: (options, troupe) => troupe.serve(options),
    setDevice: (options, troupe) => troupe.setDevice("pin", true, options),
    watchDevices: (options, troupe) => troupe.watchDevices(options),
    close: (options, troupe) => troupe.close(options),
    "storage.read": (options, troupe) => troupe.service(library.storage).read("v", options),
    "storage.update": (options, troupe) => troupe.service(library.storage).update("v", pass, options),
    status: (options, troupe) => troupe.run("r").status(options),
    history: (options, troupe) => troupe.run("r").history(options),
    events: (options, troupe) => troupe.run("r").events(options).next(),
    resume: (options, troupe) => troupe.run("r").resume(graph, options),
    signal: (options, troupe) => troupe.run("r").signal("s", 1, options),
    fork: (options, troupe) => troupe.run("r").fork(options),
  }),
)("the method %s refuses an unknown option", async (_, attempt) => {
  const troupe = await newStore("embedded").client();
  await expectGuarded((options) => attempt(options, troupe));
  expect(await troupe.runs()).toEqual([]);
});

test.each(
  Object.entries({
    step: (ctx, options) => ctx.step("s", pass, options),
    send: (ctx, options) => ctx.send(1, options),
    live: (ctx, options) => ctx.live("token", 1, options),
    ask: (ctx, options) => ctx.ask("?", options),
    receive: (ctx, options) => ctx.receive("s", options),
    call: (ctx, options) => ctx.call(a, 1, options),
    callEach: (ctx, options) => ctx.callEach(a, [1], options),
    callAll: (ctx, options) => ctx.callAll(a, 1, options),
    outputsOf: (ctx, options) => ctx.outputsOf(graph, 1, options),
  }),
)("ctx.%s refuses an unknown option", (_, use) => expectGuarded((options) => inHandler((ctx) => use(ctx, options))));

test.each(
  Object.entries({
    workflow: (options) => workflow("w", options).start(a).build(),
    edge: (options) => workflow("w").start(a).edge(a, b, options).build(),
    fanOut: (options) => workflow("w").start(a).fanOut(a, [b], options).build(),
    join: (options) => workflow("w").start(a).join([a], b, options).build(),
    switch: (options) => workflow("w").start(a).switch(a, [options], b).build(),
    trigger: (options) =>
      workflow("w")
        .start(a)
        .trigger(library.interval({ everyMs: 1000 }), options)
        .build(),
    build: (options) => workflow("w").start(a).build(options),
  }),
)("build() reports an unknown option of %s", (_, attempt) => expectGuarded(attempt, "INVALID_GRAPH"));

test.each(["retry", "place", "rate"])("an executor's %s refuses one, also in a call's target", async (name) => {
  const odd = executor({ id: "odd", execute: pass, [name]: stray });
  await expectRefusal(() => line(odd), `Executor "odd" has no option "${name}.zzz"`, "INVALID_GRAPH");
  await expectRefusal(() => inHandler((ctx) => ctx.call(odd, 1)), `no option "${name}.zzz"`);
});

test.each([
  ...["tls", "compute", "outbox", "tracing", "sanitizer"].map((name) => [
    `${name}.zzz`,
    () => open({ ...inMemory, [name]: stray }),
  ]),
  ["sanitizer.rules[0].zzz", () => open({ ...inMemory, sanitizer: { rules: [stray] } })],
  ["prices.m.zzz", () => open({ ...inMemory, prices: { m: stray } })],
  ["zzz", () => open({ ...inMemory, providers: { openai: stray } })],
  ["options.zzz", async () => (await newStore("embedded").client()).start(graph, 1, { options: stray })],
  ["options.zzz", async () => (await newStore("embedded").client()).run("r").fork({ at: 1, options: stray })],
  ["options.zzz", () => library.sweep({}, "r", { at: 1, vary: { "options.zzz": [1] } })],
  ["start.options.zzz", () => server.serveApi({}, { start: { options: stray } })],
  ["crashAt[0].zzz", () => testing.simulate(graph, 1, { crashAt: [stray] })],
  ["retry.zzz", () => inHandler((ctx) => ctx.step("s", pass, { retry: stray }))],
  ["remind.zzz", () => inHandler((ctx) => ctx.ask("?", { remind: stray }))],
  ["review.zzz", () => agent({ id: "a", review: stray })],
  ["zzz", () => agent({ id: "a", validate: { judge: stray } })],
  ["zzz", () => tool(a, stray)],
  ["zzz", () => library.mcp({ command: "x", env: { KEY: { credential: "KEY", ...stray } } })],
  ["place.device", () => library.gpioIn({ id: "g", device: "d", line: 1, place: { device: "e" } })],
  ["broker.will.zzz", () => library.mqttMessages({ topic: "t", broker: { ...broker, will: stray } })],
  ["broker.tls.zzz", () => library.mqttPublish({ id: "p", topic: "t", broker: { ...broker, tls: stray } })],
  ["zzz", () => adapter({ name: "n", actions: { go: pass }, ...stray })],
  ["zzz", () => adapter({ name: "n", actions: { go: { run: pass, ...stray } } })],
  ["fields.to.zzz", () => adapter({ name: "n", actions: { go: { run: pass, fields: { to: stray } } } })],
])("a nested object refuses one too: %s (%#)", (path, attempt) => expectRefusal(attempt, `no option "${path}"`));

test.each([
  [{ natz: "x" }, 'open() has no option "natz". Did you mean "nats"?'],
  [{ natz: undefined }, 'Did you mean "nats"?'],
  [{ LogLevel: "warn" }, 'Did you mean "logLevel"?'],
  [{ compute: { zzz: 1 } }, "Use one of: threads, memoryMb."],
  [{ constructor: 1 }, 'no option "constructor"'],
])("the refusal of %j helps", (options, text) => expectRefusal(() => open({ ...inMemory, ...options }), text));

test("a value of the wrong kind is not repeated, since it may be a secret", async () => {
  const { message } = await errorOf(() => open({ ...inMemory, tls: "hunter2" }));
  expect(message).toBe("open(): tls must be an object, not a string.");
});

test("a filter that would mean something else is refused, and removes nothing", async () => {
  const troupe = await newStore("embedded").client();
  await (await troupe.start(graph, 1)).result();
  for (const [options, text] of [
    [{ olderThan: 1e9 }, 'Did you mean "olderThanMs"?'],
    [{ olderThanMs: "30d" }, "olderThanMs must be a number, not a string"],
    [{ olderThanMs: null }, "olderThanMs must be a number, not null"],
    [{ olderThanMs: NaN }, "olderThanMs must be a number, not NaN"],
    [{ dryRun: "false" }, "dryRun must be true or false"],
    [{ status: "finished" }, 'status cannot be "finished". Use one of: running,'],
    [{ status: ["done", "canceled"] }, 'status[1] cannot be "canceled". Did you mean "cancelled"?'],
    [{ workflow: { title: "other" } }, "workflow must be a built workflow"],
    [new Map([["dryRun", true]]), "not a Map"],
  ])
    await expectRefusal(() => troupe.prune(options), text);
  await expectRefusal(() => troupe.runs({ status: "finished" }), 'status cannot be "finished"');
  expect(await troupe.runs({ status: "done", workflow: undefined })).toHaveLength(1);
});
