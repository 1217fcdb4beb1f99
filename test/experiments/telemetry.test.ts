import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { agent, open } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import traced from "../fixtures/traced.mjs";
import { latch, line, node, pass } from "../support/graphs.ts";
import { modelServer } from "../support/model-servers.ts";
import { newStore } from "../support/stores.ts";
import { newWorld } from "../support/world.ts";

async function collector() {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push({ path: request.url, type: request.headers["content-type"], body: await buffer(request) });
    response.end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());

  const flat = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
  const spans = () =>
    posts
      .flatMap(({ body }) => JSON.parse(body).resourceSpans)
      .flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans))
      .map((span) => ({ ...span, attributes: flat(span.attributes) }));
  return { url: `http://127.0.0.1:${server.address().port}`, posts, spans };
}

test(
  "a collector gets one connected trace for a run that crossed two nodes, a wait and a keyed actor",
  { tags: "slow" },
  async () => {
    const [{ url, posts, spans }, model] = [await collector(), await modelServer("openai", ["a private reply"])];
    const world = await newWorld("nats", "traced.mjs");
    const env = { ...model.env, OTEL_EXPORTER_OTLP_ENDPOINT: url };
    await Promise.all([world.startNode({}, env), world.startNode({}, env)]);
    const run = await world.start(traced, "a private prompt");
    await run.settled();
    await expect.poll(async () => (await world.troupe.nodes()).map(({ runs }) => runs)).toEqual([0, 0]);
    await run.answer("q1", true);
    await run.output();

    await expect.poll(() => spans().length).toBe(7);
    const nameOf = (id) => spans().find(({ spanId }) => spanId === id)?.name;
    expect(
      Object.fromEntries(spans().map(({ name, parentSpanId }) => [name, parentSpanId ? nameOf(parentSpanId) : "root"])),
    ).toEqual({
      "run traced": "root",
      first: "run traced",
      prepare: "first",
      ledger: "first",
      write: "ledger",
      second: "run traced",
      "chat gpt-4o-mini": "second",
    });
    expect(new Set(spans().map(({ traceId }) => traceId)).size).toBe(1);
    const attributesOf = (wanted) => spans().find(({ name }) => name === wanted).attributes;
    expect(attributesOf("prepare")["troupe.node"]).toBe("node-1");
    expect(attributesOf("chat gpt-4o-mini")).toMatchObject({
      "troupe.node": "node-2",
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "openai",
      "gen_ai.request.model": "gpt-4o-mini",
      "gen_ai.usage.input_tokens": 100,
      "gen_ai.usage.output_tokens": 20,
    });
    expect(posts.filter(({ path, body }) => path !== "/v1/traces" || body.includes("private"))).toEqual([]);
  },
);

test("closing sends what is left, failures are marked, and protobuf is spoken too", async () => {
  const failing = line(node("broken", () => Promise.reject(new Error("no luck"))));
  const [asJson, asProtobuf] = [await collector(), await collector()];
  for (const tracing of [{ endpoint: asJson.url }, { endpoint: asProtobuf.url, protocol: "http/protobuf" }]) {
    const troupe = await open({ data: ":memory:", tracing });
    await (await troupe.start(failing, 1)).result();
    await troupe.close();
  }
  expect(asJson.spans().map(({ name, status }) => [name, status])).toEqual([
    ["broken", { code: 2, message: "no luck" }],
    ["run broken", { code: 2, message: "no luck" }],
  ]);
  expect(asProtobuf.posts.map(({ type, body }) => [type, body.includes("no luck")])).toEqual([
    ["application/x-protobuf", true],
  ]);
  await expect(open({ data: ":memory:", tracing: { endpoint: "4318" } })).rejects.toThrow("http(s) endpoint");
});

test("metrics count the work that waits for a slot, and what has been done", async () => {
  const gate = latch();
  const slow = line(
    node('say "hi"', (_, ctx) => ctx.step("wait", () => gate.opened)),
    agent({ id: "reply", prompt: () => "hi" }),
  );
  const troupe = await newStore("nats").node(slow, { slots: 2, http: 0, provider: "mock" });
  const metrics = async () => (await fetch(`${troupe.http.url}/metrics`)).text();
  const runs = await Promise.all([1, 2, 3, 4, 5].map((n) => troupe.start(slow, n)));
  await expect.poll(metrics).toContain('troupe_waiting_work{workflow="say \\"hi\\"",reason="slots"} 3\n');
  expect(await metrics()).toContain("troupe_slots_busy 2\n");

  gate.open("opened");
  await Promise.all(runs.map((run) => run.output()));
  await expect.poll(metrics).toMatch(/^troupe_runs_ended_total\{.*status="done"\} 5$/m);
  const text = await metrics();
  expect(text).toContain('reason="slots"} 0\n');
  expect(text).toContain('troupe_step_duration_seconds_bucket{executor="reply",outcome="ok",le="+Inf"} 5\n');
  expect(text).toMatch(/^troupe_model_tokens_total\{model="\w+",type="output"\} [1-9]/m);
});

test("a node is ready while it hosts and reaches its store, and alive throughout", async () => {
  const server = await startNatsServer();
  onTestFinished(() => server.stop());
  const troupe = await open({ nats: server.url, http: 0, logLevel: "silent" });
  onTestFinished(() => troupe.close({ graceMs: 0 }));
  const probes = () =>
    Promise.all(["readyz", "livez"].map(async (path) => (await fetch(`${troupe.http.url}/${path}`)).status));
  expect(await probes()).toEqual([503, 200]);
  await troupe.host(line(pass("echo")));
  expect(await probes()).toEqual([200, 200]);
  await server.kill();
  expect(await probes()).toEqual([503, 200]);
  await server.start();
  await expect.poll(probes).toEqual([200, 200]);
});
