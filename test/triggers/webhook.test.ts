import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { open, webhook } from "troupe";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { freePort, startNatsServer } from "../../scripts/nats-server.mjs";
import { node } from "../support/graphs.ts";
import { ROOT, startCli } from "../support/processes.ts";
import { BACKENDS, newStore, shortenLease } from "../support/stores.ts";
import { counted, hold, outputOf, post, recordingLogger, runOf, TOKEN, triggered } from "./support.ts";

const JSON_TYPE = { "content-type": "application/json" };
const hook = (options = {}) => webhook({ path: "/hook", token: TOKEN, ...options });

async function serving(backend, flow = triggered(hook()), extra = {}) {
  const store = newStore(backend);
  const troupe = await store.node(flow, { http: 0, ...extra });
  return { store, troupe, url: `${troupe.http.url}/hook` };
}

describe.each(BACKENDS)("webhooks, %s", (backend) => {
  test("an event starts a run, and retries through any node count once", async () => {
    const flow = triggered(hook());
    const { store, troupe, url } = await serving(backend, flow);
    const other = await store.node(flow, { http: "127.0.0.1:0" });
    const keyed = { ...JSON_TYPE, "idempotency-key": "order 7" };
    const answers = await Promise.all([url, `${other.http.url}/hook?try=2`].map((to) => post(to, '{"n":7}', keyed)));
    expect(answers).toMatchObject([{ status: 202 }, { status: 202, runId: answers[0].runId }]);
    expect(await outputOf(troupe, answers[0])).toEqual({ n: 7 });

    expect(await outputOf(troupe, await post(url, '{"n":7}', JSON_TYPE))).toEqual({ n: 7 });
    await counted(troupe, { id: "webhook:/hook", fired: 2 });
    expect(await troupe.runs()).toHaveLength(2);
  });

  test("events survive a SIGKILL right after their 202", { tags: "slow" }, async () => {
    shortenLease();
    const store = newStore(backend);
    async function startNode() {
      const node = startCli(["node", `${ROOT}test/triggers/fixture.mjs`, "--http", "0", ...store.flags]);
      await node.printed(/is ready[^]*http:\S+\d/);
      return { ...node, url: /http:\S+\d/.exec(node.output.stderr)[0] };
    }
    const first = await startNode();
    const queued = [await post(`${first.url}/queue`, "one"), await post(`${first.url}/queue`, "two")];
    const plain = await post(`${first.url}/hook`, "three");
    await first.kill();

    await startNode();
    const troupe = await store.client();
    for (const answer of queued) await (await runOf(troupe, answer)).signal("go");
    expect(await Promise.all([...queued, plain].map((each) => outputOf(troupe, each)))).toEqual([
      "one",
      "two",
      "three",
    ]);
    await counted(troupe, { fired: 1 }, "hooked");
  });

  test("a body that the schema refuses gets 400, and is counted", async () => {
    const first = node("order", (order) => order, { input: z.object({ n: z.number() }) });
    const { troupe, url } = await serving(backend, triggered(hook(), { first }));
    const error = { code: "INVALID_INPUT", message: expect.stringContaining("n: ") };
    expect(await post(url, '{"n":"7"}', JSON_TYPE)).toMatchObject({ status: 400, error });
    await counted(troupe, { fired: 0, refused: 1, lastRefusal: { reason: error.message } });
  });
});

describe("a webhook", () => {
  test("reads JSON as people send it, else text, else bytes", async () => {
    const { troupe, url } = await serving("embedded");
    const order = '{"name":"Zoë"}';
    const bytes = new Uint8Array([0x80, 0xff, 0]);
    for (const [body, type, event] of [
      [`\uFEFF${order}\r\n`, "Application/JSON; charset=UTF-8", { name: "Zoë" }],
      [Buffer.from(`\uFEFF${order}`, "utf16le"), "application/json", { name: "Zoë" }],
      [order, "application/x-www-form-urlencoded", { name: "Zoë" }],
      ["7", "application/cloudevents+json", 7],
      ["7", "text/plain", "7"],
      ["[warn] disk", "text/plain", "[warn] disk"],
      [Buffer.from("Zoë", "latin1"), "text/plain; charset=iso-8859-1", "Zoë"],
      [bytes, "image/png", bytes],
      ["{}", "application/octet-stream", new Uint8Array([0x7b, 0x7d])],
      ["", "application/json", undefined],
    ]) {
      expect(await outputOf(troupe, await post(url, body, { "content-type": type }))).toEqual(event);
    }
  });

  test("refuses wrong tokens, paths, methods and bodies, and starts nothing", async () => {
    const { troupe, url } = await serving("embedded");
    for (const authorization of ["", "Bearer", "Bearer sesam", "Bearer sesame!", "Basic sesame", TOKEN]) {
      expect(await post(url, "{}", { authorization })).toMatchObject({ status: 401 });
    }
    expect(await post(`${url}/other`, "{}")).toMatchObject({ status: 404 });
    const wrongMethod = await post(url, undefined, {}, { method: "GET" });
    expect([wrongMethod.status, wrongMethod.headers.get("allow")]).toEqual([405, "POST"]);
    expect(await post(url, "{", JSON_TYPE)).toMatchObject({ status: 400, error: { code: "INVALID_INPUT" } });
    expect(await post(url, "[".repeat(5000) + "]".repeat(5000), JSON_TYPE)).toMatchObject({ status: 400 });
    expect(await post(url, "{}", { "content-encoding": "gzip" })).toMatchObject({ status: 400 });
    expect(await post(url, "{}", { "idempotency-key": "k".repeat(2000) })).toMatchObject({ status: 400 });
    expect(await troupe.runs()).toEqual([]);
  });

  test("refuses a body past its limit without waiting for the rest", async () => {
    const { url } = await serving("embedded");
    expect(await post(url, "x".repeat(2 ** 20))).toMatchObject({ status: 202 });
    for (const size of [2 ** 20 + 1, 2 ** 25])
      expect(await post(url, Buffer.alloc(size))).toMatchObject({ status: 413 });

    for (const [length, sent] of [
      [{ "content-length": 2 ** 40 }, 1],
      [{}, 2 ** 20 + 1],
    ]) {
      const unfinished = request(url, { method: "POST", headers: { authorization: `Bearer ${TOKEN}`, ...length } });
      unfinished.write(Buffer.alloc(sent));
      const [response] = await once(unfinished, "response");
      unfinished.destroy();
      expect(response.statusCode).toBe(413);
    }
  });

  test("gets 429 once a thousand events are queued", { tags: "slow" }, async () => {
    const { troupe, url } = await serving("embedded", triggered(hook(), { first: hold, overflow: "queue" }));
    const statuses = [];
    for (let batch = 0; batch < 21; batch++) {
      statuses.push(...(await Promise.all(Array.from({ length: 48 }, async () => (await post(url, "event")).status))));
    }
    expect([202, 429].map((status) => statuses.filter((each) => each === status).length)).toEqual([1001, 7]);
    await counted(troupe, { fired: 1, queued: 1000, refused: 7 });
  });

  test("gets 503 while the store is out of reach", async () => {
    const server = await startNatsServer();
    onTestFinished(() => server.stop());
    const troupe = await open({ nats: server.url, http: 0, logLevel: "silent" });
    onTestFinished(() => troupe.close({ graceMs: 0 }));
    await troupe.host(triggered(hook()));
    await server.stop();
    const error = { code: "STORE_UNAVAILABLE" };
    expect(await post(`${troupe.http.url}/hook`, "event")).toMatchObject({ status: 503, error });
  });

  test("keeps its token out of the store, the log and the list", async () => {
    const { logger, text } = recordingLogger();
    const flow = triggered(hook({ token: `${TOKEN}\n` }));
    const { store, troupe, url } = await serving("embedded", flow, { logger });
    await outputOf(troupe, await post(url, "a-stored-event"));
    const listed = JSON.stringify([flow, await troupe.triggers(), await troupe.nodes()]);
    await troupe.close();
    const stored = readFileSync(join(store.options.data, "store.mdb"), "latin1");
    expect(stored).toContain("a-stored-event");
    expect([stored, text(), listed].map((each) => each.includes(TOKEN))).toEqual([false, false, false]);
  });

  test.each([
    [{ token: undefined }, /needs a token/],
    [{ token: " \n" }, /needs a token/],
    [{ token: "sésame" }, /printable ASCII/],
    [{ path: "hook" }, /must start with "\/"/],
    [{ maxBytes: 0 }, /maxBytes/],
  ])("is not made with %j", (options, message) => expect(() => hook(options)).toThrow(message));

  test("warns on a node without http", async () => {
    const { logger, text } = recordingLogger();
    const troupe = await newStore("embedded").node(triggered(hook()), { logger });
    expect(troupe.http).toBeUndefined();
    expect(text()).toMatch(/does not serve POST \/hook.*--http/);
  });

  test("cannot share its path", async () => {
    const { troupe } = await serving("embedded");
    await expect(troupe.host(triggered(hook(), { name: "other" }))).rejects.toThrow(/serves POST \/hook already/);
  });
});

test("the server listens on loopback, asks for patience until it hosts, and frees its port", async () => {
  const store = newStore("embedded");
  const troupe = await store.client({ http: `:${await freePort()}` });
  const { host, port, url } = troupe.http;
  expect([host, url]).toEqual(["127.0.0.1", `http://127.0.0.1:${port}`]);
  expect(await post(`${url}/hook`, "early")).toMatchObject({ status: 503 });
  await expect(store.client({ http: port })).rejects.toMatchObject({ code: "ADDRESS_UNAVAILABLE" });
  for (const http of ["", "localhost", "70000", "http://localhost:80"]) {
    await expect(store.client({ http })).rejects.toThrow(/PORT or HOST:PORT/);
  }
  await troupe.close();
  expect((await store.client({ http: port })).http.port).toBe(port);
});
