import { once } from "node:events";
import { Agent, request as send } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { open } from "troupe";
import { serveApi } from "troupe/server";
import { expect, onTestFinished, test } from "vitest";

const globals = { Request, Response };

async function serving(handle, route = {}) {
  const troupe = await open({ data: ":memory:", http: 0, logLevel: "silent" });
  onTestFinished(() => troupe.close({ graceMs: 0 }));
  troupe.serve({ method: "POST", path: "/own", handle, ...route });
  return { troupe, ...troupe.http, post: (init) => fetch(`${troupe.http.url}/own`, { method: "POST", ...init }) };
}

function promised() {
  let resolve;
  return Object.assign(new Promise((done) => (resolve = done)), { resolve });
}

test("a route gets a real Request, and the globals stay Node's own", async () => {
  const { post, url } = await serving(async (request) =>
    Response.json([request.url, await new Request(request).text()]),
  );
  expect(await (await post({ body: "Zoë" })).json()).toEqual([`${url}/own`, "Zoë"]);
  expect(Request).toBe(globals.Request);
  expect(Response).toBe(globals.Response);
});

test("a path is matched whole, and its route can be taken away", async () => {
  const { troupe, url } = await serving(() => new Response("own"));
  const stop = new AbortController();
  troupe.serve({ method: "GET", path: "/a/:b", handle: () => new Response("literal") }, stop.signal);
  const found = async (path) => (await fetch(url + path)).ok;
  expect([await found("/a/:b"), await found("/a/c")]).toEqual([true, false]);
  stop.abort();
  expect(await found("/a/:b")).toBe(false);
});

test.each([
  ["unread", () => undefined],
  ["half read", (request) => request.body.getReader().read()],
])("a sender whose large body is refused %s keeps its connection", async (_, look) => {
  const { url } = await serving(async (request) => (await look(request), new Response("no", { status: 413 })));
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  onTestFinished(() => agent.destroy());
  const sockets = new Set();
  for (let round = 0; round < 2; round++) {
    const [response] = await once(send(`${url}/own`, { method: "POST", agent }).end(Buffer.alloc(2 ** 23)), "response");
    sockets.add(response.socket);
    expect([response.statusCode, await text(response)]).toEqual([413, "no"]);
  }
  expect(sockets.size).toBe(1);
});

test("an answer whose body fails does not pass for a whole one", async () => {
  const body = { start: (it) => it.enqueue(Buffer.from("half")), pull: (it) => it.error(new Error("Lost.")) };
  const { post } = await serving(() => new Response(new ReadableStream(body)));
  await expect(post().then((response) => response.text())).rejects.toThrow();
});

test("an answer's stream is ended if its reader left before it began", async () => {
  const [asked, cancelled] = [promised(), promised()];
  const { port } = await serving(async (request) => {
    asked.resolve();
    await request.text().catch(() => undefined);
    return new Response(new ReadableStream({ cancel: () => cancelled.resolve("cancelled") }));
  });
  const socket = connect(port, "127.0.0.1");
  socket.write("POST /own HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n");
  await asked;
  socket.destroy();
  expect(await cancelled).toBe("cancelled");
});

test.each([[[]], [["https://app.example.com"]]])(
  "a route that throws gives 500, with origins %j",
  async (allowOrigins) => {
    const { post } = await serving(() => Promise.reject(new Error("hunter2")), { allowOrigins });
    const response = await post({ headers: allowOrigins.map((origin) => ["origin", origin]) });
    expect([response.status, await response.text()]).toEqual([500, expect.not.stringContaining("hunter2")]);
  },
);

test("the API names the methods of a path, also to HEAD, and takes a last slash", async () => {
  const { troupe, url } = await serving(() => new Response());
  serveApi(troupe);
  const head = await fetch(`${url}/api/runs/r/events`, { method: "HEAD" });
  expect([head.status, head.headers.get("allow")]).toEqual([405, "GET"]);
  expect((await fetch(`${url}/api/runs/`)).status).toBe(200);
  expect((await fetch(`${url}/api/runs/%E0%A4%A`)).status).toBe(400);
  expect((await (await fetch(`${url}/api/runs/a%2541%2Fb`)).json()).error.message).toContain('"a%41/b"');
});
