import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import { agent, executor, sweep, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { ROOT } from "../support/processes.ts";
import { BACKENDS } from "../support/stores.ts";
import { gate, refused, served } from "./support.ts";

const DOCUMENT = JSON.parse(readFileSync(`${ROOT}schemas/openapi.json`, "utf8"));

const price = executor({
  id: "price",
  input: z.number(),
  state: () => ({ orders: 0 }),
  execute(count, ctx) {
    ctx.state.orders++;
    ctx.charge({ totalTokens: 5 });
    return count * (ctx.params.each ?? 1);
  },
});
const approve = executor({
  id: "approve",
  execute: async (total, ctx) => ((await ctx.ask(`Pay ${total}?`, { schema: z.boolean() })) ? total : 0),
});
const ship = executor({ id: "ship", execute: async (total, ctx) => ({ total, by: await ctx.receive("carrier") }) });
const order = workflow("order").start(price).edge(price, approve).edge(approve, ship).build();
const quote = workflow("quote").start(price).build();

/** Fails unless each reply is what the committed document says of its operation. */
function documented(call) {
  const ajv = new Ajv2020({ strict: false }).addSchema(DOCUMENT, "api");
  const used = new Set();
  async function checked(path, body = undefined) {
    const reply = await call(`/api${path}`, body);
    const template = `/api${path.split("?")[0].replace(/^(\/(runs|sweeps))\/[^/]+/, "$1/{id}")}`;
    const { operationId, responses } = DOCUMENT.paths[template][body === undefined ? "get" : "post"];
    const { content } = reply.status < 400 ? responses[reply.status] : DOCUMENT.components.responses.Refused;
    const { $ref } = content["application/json"].schema;
    expect(ajv.validate(`api${$ref}`, reply.body) ? [] : ajv.errors, operationId).toEqual([]);
    used.add(operationId);
    return reply;
  }
  return { api: checked, used };
}

const framesOf = (stream) =>
  stream
    .split("\n\n")
    .filter((frame) => frame.includes("data: "))
    .map((frame) => ({ id: /^id: (.*)/.exec(frame)?.[1], ...JSON.parse(/^data: (.*)/m.exec(frame)[1]) }));

test("schemas/openapi.json is what the server gives (to mend it: npm run report)", async () => {
  const { call } = await served([]);
  expect((await call("/api/openapi.json")).body).toEqual(DOCUMENT);
});

describe.each(BACKENDS)("%s", (backend) => {
  test("every operation works, and answers as the document says", async () => {
    const far = executor({ id: "far", place: { device: "scale" }, execute: () => 1 });
    const weigh = workflow("weigh").start(far).build();
    const { call, troupe } = await served([order, quote, weigh], { backend, name: "shop" });
    const helper = agent({ id: "helper", model: "mock", key: true });
    await troupe.host(helper);
    const { api, used } = documented(call);
    const run = troupe.run("o/1");
    const at = (part = "") => `/runs/o%2F1${part}`;

    expect((await api("/workflows")).body.workflows[0]).toMatchObject({ name: "order", input: { type: "number" } });
    const start = { workflow: "order", input: 3, id: "o/1", params: { each: 2 } };
    expect(await api("/runs", start)).toMatchObject({ status: 201, body: { id: "o/1" } });
    expect(await api("/runs", start)).toMatchObject({ status: 201 });
    expect(await api("/runs", { ...start, input: 4 })).toMatchObject(refused(409, "ID_CONFLICT"));
    await run.settled();

    expect((await api("/questions")).body.questions).toMatchObject([
      { runId: "o/1", questionId: "q1", question: "Pay 6?", schema: { type: "boolean" } },
    ]);
    expect((await api(at("/pause"), {})).body.status).toBe("paused");
    expect((await api(at("/resume"), {})).body.status).not.toBe("paused");
    expect(await api(at("/answer"), { questionId: "q1", value: "yes" })).toMatchObject(refused(400, "INVALID_ANSWER"));
    expect(await api(at("/answer"), { questionId: "q1", value: true })).toMatchObject({ status: 200 });
    expect(await api(at("/answer"), { questionId: "q1", value: true })).toMatchObject(refused(409, "ALREADY_ANSWERED"));
    expect((await api(at("/answer?questionId=q1"))).body).toMatchObject({ status: "answered", value: true });
    expect(await api(at("/answer?questionId=q2"))).toMatchObject(refused(404, "UNKNOWN_QUESTION"));
    await api(at("/signal"), { name: "carrier", value: "bike" });
    await run.result();
    expect((await api(at())).body).toMatchObject({ status: "done", output: { total: 6, by: "bike" } });
    expect((await api("/runs")).body.runs).toMatchObject([{ id: "o/1", usage: { totalTokens: 5 } }]);

    const history = (await api(at("/history"))).body.events;
    expect(history).toEqual(await run.history());
    expect((await api(at("/history?from=2&limit=3"))).body).toEqual({ events: history.slice(1, 4), next: 5 });
    expect((await api(at("/graph"))).body.nodes.map(({ id }) => id)).toEqual(["price", "approve", "ship"]);
    const priced = history.find(({ executor }) => executor === "price").seq;
    expect((await api(at(`/state?seq=${priced}`))).body).toMatchObject({ input: 3, states: { price: { orders: 1 } } });
    expect((await api(at("/edits"))).body).toEqual({ edits: [] });
    expect(await api(at("/edits"), { apply: ["e1"] })).toMatchObject(refused(400, "INVALID_ARGUMENT"));
    expect((await api("/edits")).body).toEqual({ runs: [] });

    expect(await api(at("/fork"), { at: priced, id: "f", params: { each: 5 } })).toMatchObject({ status: 201 });
    expect((await troupe.run("f").settled()).questions[0].question).toBe("Pay 15?");
    expect((await api("/runs/f/cancel", {})).body.status).toBe("cancelled");
    expect((await api("/diff?a=o%2F1&b=f")).body.partsAt).toMatchObject({ a: { data: 6 }, b: { data: 15 } });
    const steps = (await api("/diff/steps?a=o%2F1&b=f&different=true&limit=1")).body;
    expect(steps).toMatchObject({ rows: [{ index: 1, a: { data: 6 }, b: { data: 15 } }], next: 2 });

    await (await troupe.start(quote, 2, { id: "q" })).result();
    await sweep(troupe, "q", { id: "s", at: 2, vary: { each: [1, 3] }, score: ({ output }) => output });
    expect((await api("/sweeps")).body.sweeps).toMatchObject([{ id: "s", run: "q" }]);
    expect((await api("/sweeps/s")).body.variants.map(({ score }) => score.mean)).toEqual([6, 2]);

    await api("/runs", { workflow: "weigh", id: "w" });
    expect((await api("/nodes")).body.nodes).toMatchObject([{ name: "shop" }]);
    expect((await api("/fleet")).status).toBe(200);
    expect((await api("/devices")).body).toEqual({ nodes: [] });
    expect((await api("/waiting")).body.waiting).toMatchObject([{ runId: "w", place: { device: "scale" } }]);

    await api("/runs", {
      workflow: "quote",
      input: 1,
      id: "dear",
      budget: { totalTokens: 1 },
      tags: { shop: "north" },
    });
    expect((await troupe.run("dear").result()).status).toBe("failed");
    expect(await api("/runs/dear/retry", { budget: { totalTokens: 100 } })).toMatchObject({ status: 200 });
    expect((await troupe.run("dear").result()).status).toBe("done");
    expect((await api("/erase", { tags: { shop: "north" } })).body).toEqual({ erased: ["dear"] });
    expect((await api("/runs/f/erase", {})).body).toEqual({ erased: ["f"] });

    const chat = troupe.conversation(helper, "ann");
    const chatAt = `/runs/${encodeURIComponent(chat.run.id)}/messages`;
    await chat.send("Hello");
    const { messages } = (await api(chatAt)).body;
    expect(messages.map(({ role }) => role)).toEqual(["user", "assistant"]);
    expect(await api(`${chatAt}/fork`, { at: messages[0].id, key: "bea" })).toMatchObject({ status: 201 });
    expect((await api(`/runs/${encodeURIComponent(chat.run.id)}`)).body.conversation).toBe(true);
    const turns = await api(`/diff/turns?${new URLSearchParams({ a: chat.run.id, b: chat.run.id })}`);
    expect(turns.body).toMatchObject({ rows: [{ same: true, a: messages }], total: 1, different: 0 });

    const all = Object.values(DOCUMENT.paths).flatMap((path) => Object.values(path).map((each) => each.operationId));
    // These carry a stream or a file, and have tests of their own.
    expect(all.filter((name) => !used.has(name))).toEqual(["streamEvents", "backUp", "restore"]);
  });

  test("the stream gives live events, and resumes from Last-Event-ID with nothing lost or repeated", async () => {
    const watched = gate();
    const talk = executor({
      id: "talk",
      async execute(_, ctx) {
        await ctx.step("one", () => 1);
        await ctx.step("two", () => watched.opened.then(() => ctx.live("token", "a\n\nid: 99")));
        return ctx.receive("end");
      },
    });
    const talking = workflow("talking").start(talk).build();
    const { call, troupe, url } = await served([talking], { backend });
    const run = await troupe.start(talking, null, { id: "t" });

    let first = "";
    for await (const text of (await fetch(`${url}/api/runs/t/events`)).body.pipeThrough(new TextDecoderStream())) {
      first += text;
      if (first.includes('"one"')) watched.open();
      if (first.includes("signal.awaited") && first.includes('"live"') && first.endsWith("\n\n")) break;
    }
    const live = framesOf(first).filter(({ type }) => type === "live");
    expect(live).toMatchObject([{ id: undefined, data: "a\n\nid: 99" }]);
    const stored = framesOf(first).filter(({ id }) => id !== undefined);

    const rest = call("/api/runs/t/events?from=1", undefined, { "last-event-id": stored.at(-1).id });
    await run.signal("end", "bye");
    const all = [...stored, ...framesOf((await rest).body)];
    expect(all).toEqual((await run.history()).map((event) => ({ id: String(event.seq), ...event })));
    expect(await call("/api/runs/t/events", undefined, { "last-event-id": all.at(-1).id })).toMatchObject({
      status: 204,
    });
  });
});

test("pages hold every run once, also while runs are added, and filters combine", async () => {
  const { call, troupe } = await served([order, quote]);
  const ids = Array.from({ length: 23 }, (_, index) => `Q-${index}`);
  await Promise.all(ids.map(async (id) => (await troupe.start(quote, 1, { id })).result()));

  const seen = [];
  for (let cursor = ""; cursor !== undefined;) {
    const { body } = await call(`/api/runs?workflow=quote&limit=5&cursor=${cursor}`);
    seen.push(...body.runs.map(({ id }) => id));
    cursor = body.next;
    await expect.poll(() => Date.now()).toBeGreaterThan(body.runs[0].createdAt);
    await (await troupe.start(quote, 1)).result();
  }
  expect(seen.toSorted()).toEqual(ids.toSorted());

  await (await troupe.start(order, 1, { id: "q-2x" })).settled();
  expect((await call("/api/runs?q=q-2&status=waiting")).body).toMatchObject({
    runs: [{ id: "q-2x", openQuestions: 1 }],
    total: 1,
    counts: { done: 4, waiting: 1 },
    workflows: ["order", "quote"],
  });
  expect((await call("/api/runs?q=Q-2+ORDER&status=done&status=waiting")).body.total).toBe(1);
});

test("values that JSON lacks, and ids that paths lack, get through", async () => {
  const odd = executor({ id: "odd", execute: () => ({ big: 10n, map: new Map([["a", 1]]), bytes: Uint8Array.of(1) }) });
  const odds = workflow("odds").start(odd).build();
  const { call, troupe } = await served([odds]);
  for (const [id, segment] of [
    ["..", "%09.."],
    ["é ?#%", encodeURIComponent("é ?#%")],
  ]) {
    await (await troupe.start(odds, null, { id })).result();
    expect((await call(`/api/runs/${segment}`)).body).toMatchObject({
      id,
      output: { big: "10", map: { a: 1 }, bytes: "AQ==" },
    });
  }
});

test("bad requests are refused with the reason, and start nothing", async () => {
  const { call, troupe } = await served([quote]);
  await (await troupe.start(quote, 1, { id: "q" })).result();
  const json = { "content-type": "application/json" };
  const cases = [
    [["/api/runs/none"], 404, /no run "none"/],
    [["/api/runs/none/events"], 404, /no run "none"/],
    [["/api/sweeps/none"], 404, /no sweep "none"/],
    [["/api/nothing"], 404, /openapi/],
    [["/api/runs/q/cancel"], 405, /POST/],
    [["/api/runs/%E0"], 400, /well-encoded/],
    [["/api/runs?limit=0"], 400, /limit/],
    [["/api/runs?status=finished"], 400, /"done"/],
    [["/api/runs?stauts=done"], 400, /stauts/],
    [["/api/runs?cursor=x"], 400, /cursor/],
    [["/api/runs/q/events", undefined, { "last-event-id": "x" }], 400, /Last-Event-ID/],
    [["/api/runs", "{", json], 400, /not valid JSON/],
    [["/api/runs", { workflow: "quote", imput: 1 }], 400, /imput/],
    [["/api/runs", { workflow: "quote", input: "1" }], 400, /expected number/],
    [["/api/runs", { workflow: "quota" }], 404, /It has "quote"/],
    [["/api/runs", { workflow: "quote", input: "x".repeat(17 << 20) }], 413, /larger than/],
    [["/api/runs/q/fork", { at: 99 }], 400, /no such point/],
    [["/api/runs/q/fork", { at: 2, set: { "nobody.x": 1 } }], 400, /nobody\.x/],
    [["/api/runs/q/answer", { questionId: "q1", value: 1 }], 404, /no question/],
    [["/api/runs/q/answer", { questionId: "q1" }], 400, /value/],
    [["/api/runs", { workflow: "quote", input: {}, types: [{ path: ["__proto__"], type: "date" }] }], 400, /no text/],
    [["/api/runs", { workflow: "quote", input: "1.5", types: [{ path: [], type: "bigint" }] }], 400, /no text/],
    [["/api/runs/q/signal", { name: "late" }], 409, /no more signals/],
  ];
  for (const [request, status, message] of cases) {
    const expected = { status, body: { error: { message: expect.stringMatching(message) } } };
    expect(await call(...request), request[0]).toMatchObject(expected);
  }
  expect(await troupe.runs()).toHaveLength(1);
});

test("a node with an open stream stops without waiting for it", async () => {
  const { troupe, url } = await served([order]);
  await (await troupe.start(order, 1, { id: "o" })).settled();
  const reading = (await fetch(`${url}/api/runs/o/events`)).text().catch(() => "cut");
  await troupe.close({ graceMs: 3_600_000 });
  expect(await reading).toBe("cut");
});
