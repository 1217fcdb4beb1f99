import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { createEdgeEngine, load } from "troupe";
import { simulate } from "troupe/testing";
import { onTestFinished } from "vitest";
import { temporaryFolder } from "../../support/stores.ts";

/** `"probe.output"`, or a declared variable's uid. */
export function ref(name) {
  const [srcId, varId] = name.includes(".") ? name.split(".") : ["declared", name];
  return { srcId, varId };
}

export const expr = (dataType, expression, ...names) => ({ expression, references: names.map(ref), dataType });
export const text = (expression, ...names) => expr("string", expression, ...names);
export const EMIT = { active: true, mode: "emit", name: "value" };
export const into = (name) => ({ active: true, mode: "assign", target: ref(name) });
export const variable = (uid, dataType, initialValue = undefined) => ({ uid, name: uid, dataType, initialValue });
export const node = (id, type, args = {}, more = {}) => ({
  id,
  type,
  position: { x: 0, y: 0 },
  arguments: args,
  ...more,
});
export const set = (id, name, value) => node(id, "SetVariable", { variable: ref(name), value });
export const START = node("start", "OnStartup");
/** Adds to the declared variable `log`. */
export const note = (id, words, ...names) => set(id, "log", text(`\${}${words};`, "log", ...names));
export const LOG = variable("log", "string");

/** `from` may name a port, as in `"check:true"`. */
export function edge(from, to, more = {}) {
  const [nodeId, port = "ctrl"] = from.split(":");
  return { id: `${from}-${to}`, type: "control", from: { nodeId, port }, to: { nodeId: to, port: "ctrl" }, ...more };
}

export const chain = (...ids) => ids.slice(1).map((to, index) => edge(ids[index], to));
export const task = (from, to, prompt) => edge(from, to, { type: "agentTask", prompt });
export const toolEdge = (agent, to) => edge(`${agent}:tools`, to, { type: "tool" });

export const file = (nodes, edges, rest = {}) => ({
  ...{ schemaVersion: 1, nodes, edges, functions: [], declaredVariables: [], channels: [], memory: [], models: [] },
  ...rest,
});

/** OnStartup, and then these nodes in a row. */
export const startup = (nodes, rest = {}) =>
  file([START, ...nodes], chain("start", ...nodes.map(({ id }) => id)), rest);

/** Writes each document as JSON, and text as it is. Gives their paths, and the folder's. */
export function saved(documents) {
  const folder = temporaryFolder();
  const paths = Object.entries(documents).map(([name, content]) => {
    const path = join(folder, name.includes(".") ? name : `${name}.json`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content, undefined, 2));
    return [name, path];
  });
  return { folder, ...Object.fromEntries(paths) };
}

export const loaded = (workflow, options = {}) => load(saved({ workflow }).workflow, options);

export const simulated = async (workflow, { edge: settings = undefined, ...options } = {}) =>
  simulate(await loaded(workflow, { edge: settings }), undefined, { logLevel: "silent", ...options });

export async function engineWith(options = {}) {
  const engine = await createEdgeEngine({ data: temporaryFolder(), logLevel: "silent", ...options });
  onTestFinished(() => engine.close());
  return engine;
}

/** Deploys a workflow that ends by itself, and gives its variables. */
export async function outputOf(deployment, options = {}) {
  return (await (await engineWith(options)).deploy(deployment)).output();
}

/** A declared variable, as it was when the last flow ended. */
export const valueIn = async (run, uid) => (await run.state())?.scope.values[`declared/${uid}`];

/** A server on loopback. `answer` gives a status, bytes, text or JSON; `requests` has all that came. */
export async function serverOf(answer) {
  const requests = [];
  const server = createServer(async (incoming, outgoing) => {
    const bytes = await buffer(incoming);
    const { method, url, headers } = incoming;
    const isJson = headers["content-type"] === "application/json" && bytes.length > 0;
    const request = { route: `${method} ${url}`, headers, bytes, body: isJson ? JSON.parse(bytes) : undefined };
    requests.push(request);
    const reply = (await answer(request)) ?? 204;
    if (typeof reply === "number") outgoing.writeHead(reply).end();
    else outgoing.end(typeof reply === "string" || Buffer.isBuffer(reply) ? reply : JSON.stringify(reply));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const bodies = (route) => requests.filter((each) => each.route === route).map(({ body }) => body);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, bodies };
}
