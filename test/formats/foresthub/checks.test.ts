import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import { checkFiles, doctor, loadDevices } from "troupe";
import { expect, test } from "vitest";
import { cli, ROOT } from "../../support/processes.ts";
import {
  chain,
  edge,
  expr,
  file,
  loaded,
  node,
  saved,
  set,
  simulated,
  START,
  startup,
  text,
  toolEdge,
  variable,
} from "./support.ts";

const [a, b] = ["a", "b"].map((id) => set(id, "x", text(id)));
const TICK = node("tick", "Ticker", { intervalValue: 1 });
const AGENT = node("ask", "Agent", { model: "m" });
const PIN = node("pin", "ReadPin", { pinReference: "in", signalType: "digital" });
const IN = { type: "GPIOIN", id: "in", bias: "none" };
const only = (rest) => file([], [], rest);
const memory = (more) => only({ memory: [{ type: "MemoryFile", id: "m", label: "m", ...more }] });
const inFunction = (nodes, edges) =>
  only({ functions: [{ functionInfo: { id: "f", arguments: [variable("k", "int")] }, nodes, edges }] });
const listening = (type, field, channel) =>
  file(
    ["c1", "c2"].map((id) => node(`on-${id}`, type, { [field]: id })),
    [],
    { channels: ["c1", "c2"].map((id) => ({ id, ...channel })) },
  );
const both = {
  mapping: { c1: { ref: "r", index: 0 }, c2: { ref: "r", index: 0 } },
  resources: { r: { type: "mqtt", brokerUrl: "mqtt://127.0.0.1:1" } },
};

async function problemsOf(workflow, options = {}) {
  const { errors } = await checkFiles(saved({ workflow }).workflow, options);
  return errors.flatMap(({ error }) => error.problems.map(({ message }) => message));
}

test.each([
  ["a newer schema", { ...only(), schemaVersion: 2 }, /at most 1/],
  ["two nodes of one id", file([a, a], []), /Another node has the id "a"/],
  ["an unknown endpoint", file([a], chain("a", "z")), /unknown node "z"/],
  ["a fan-out", file([a, b], [edge("a", "b"), edge("a", "a")]), /second edge leaves "a"/],
  [
    "two edges from a trigger",
    file([TICK, a, b], [edge("tick:x", "a"), edge("tick:y", "b")]),
    /second edge leaves "tick"/,
  ],
  [
    "an edge from an earlier marker",
    file([START, node("s2", "OnFunctionCall"), a], chain("start", "a")),
    /not the last entry marker/,
  ],
  ["an edge into a trigger", file([TICK, a], chain("a", "tick")), /is a trigger/],
  ["a tool of no agent", file([a, AGENT], [toolEdge("a", "ask")]), /must start at an Agent/],
  ["what cannot be a tool", file([a, AGENT], [toolEdge("ask", "a")]), /cannot be a tool/],
  [
    "control into a tool",
    file([a, AGENT, PIN], [toolEdge("ask", "pin"), edge("a", "pin")], { channels: [IN] }),
    /control cannot reach it/,
  ],
  ["an edge out of a search", file([a, node("web", "WebSearchTool")], chain("web", "a")), /no edge can leave it/],
  [
    "an undescribed choice",
    file([AGENT, a, b], [edge("ask", "a", { description: "A" }), edge("ask", "b")]),
    /needs a description/,
  ],
  [
    "an emitted output with no uid",
    file(
      [node("ask", "Agent", { model: "m", outputDeclarations: [{ mode: "emit", name: "n", dataType: "int" }] })],
      [],
    ),
    /outputDeclarations.0.uid/,
  ],
  [
    "an undeclared memory file",
    file([node("ask", "Agent", { model: "m", memoryRefs: [{ id: "z" }] })], []),
    /no declared MemoryFile/,
  ],
  ["an id that leaves the folder", memory({ id: "../../x" }), /cannot have the id/],
  ["a bad label", memory({ label: ".hidden" }), /label is 1 to 64/],
  ["a bad initial value", only({ declaredVariables: [variable("x", "int", "3")] }), /Expected an int, not a string/],
  ["a bad bias", only({ channels: [{ ...IN, bias: "up" }] }), /"bias" cannot be "up"/],
  ["an unknown channel type", only({ channels: [{ type: "CAN", id: "c" }] }), /cannot be "CAN"/],
  [
    "an embedding model",
    only({ models: [{ type: "LLMModel", id: "e", capabilities: ["embedding"] }] }),
    /embedding model/,
  ],
  ["a ticker of zero", file([node("t", "Ticker", { intervalValue: 0 })], []), /above 0/],
  ["a bad time", file([node("t", "Alarm", { time: "24:00" })], []), /time of day/],
  ["a bad day", file([node("t", "Alarm", { time: "7:5", days: ["monday"] })], []), /one of sun/],
  [
    "half a frame size",
    file([node("c", "CameraCapture", { cameraReference: "c", width: 9 })], [], {
      channels: [{ type: "CAMERA", id: "c" }],
    }),
    /both a width and a height/,
  ],
  [
    "a wildcard to publish to",
    file([node("p", "MqttPublish", { channelReference: "c" })], [], {
      channels: [{ type: "MQTT", id: "c", topic: "a/#" }],
    }),
    /wildcard/,
  ],
  ["a function with no entry", inFunction([a], []), /needs an OnFunctionCall/],
  [
    "a trigger in a function",
    inFunction([START, a, node("d", "Delay", { delayMs: 1 })], chain("start", "a")),
    /cannot hold the trigger "d"/,
  ],
  [
    "an unbound argument",
    {
      ...inFunction([START, a], chain("start", "a")),
      nodes: [node("f", "FunctionCall", { inputBindings: {}, outputBindings: {} })],
    },
    /inputBindings.k/,
  ],
  ["a missing index", only({ channels: [IN] }), /needs an "index"/, { mapping: { in: { ref: "header" } } }],
  [
    "a device of another kind",
    only({ channels: [IN] }),
    /it is one of the adcs/,
    { mapping: { in: { ref: "x", index: 0 } }, devices: { adcs: { x: { device: "/x" } } } },
  ],
  [
    "an unknown broker",
    only({ channels: [{ type: "MQTT", id: "c1", topic: "t" }] }),
    /no MQTT broker "r"/,
    { ...both, resources: {} },
  ],
  ["two inputs on one line", listening("OnPinEdge", "pinReference", { type: "GPIOIN" }), /two owners/, both],
  ["two listeners on one port", listening("OnSerialReceive", "portReference", { type: "UART" }), /both listen/, both],
  [
    "two listeners on one filter",
    listening("OnMqttMessage", "channelReference", { type: "MQTT", topic: "t" }),
    /both listen/,
    both,
  ],
])("%s is one problem", async (_, workflow, problem, options = {}) => {
  expect(await problemsOf(workflow, options)).toEqual([expect.stringMatching(problem)]);
});

test("a check needs no mapping, device or key, which a run does", async () => {
  const workflow = file([AGENT, PIN, node("web", "WebSearchTool")], [toolEdge("ask", "pin"), toolEdge("ask", "web")], {
    channels: [IN],
  });
  expect(await problemsOf(workflow)).toEqual([]);
  await expect(loaded(workflow)).rejects.toThrow(/2 problems:[^]*no key to search with[^]*no entry in the mapping/);
});

test("troupe graph draws the file's nodes, with no mapping", async () => {
  const { graph } = JSON.parse((await cli(["graph", "examples/foresthub/sump.json", "--json"])).stdout);
  expect(graph.nodes.find(({ id }) => id === "flow").graph.edges).toContainEqual(
    expect.objectContaining({ from: "poll", to: ["level"] }),
  );
});

test("a write to what is not declared earns a warning", async () => {
  const warnings = [];
  const workflow = startup([set("slip", "declared.y", text("")), a], {
    schemaVersion: null,
    declaredVariables: [variable("x", "string")],
  });
  await loaded(workflow, { onWarning: ({ message }) => warnings.push(message) });
  expect(warnings).toEqual(['This creates "y" of "declared", which is not declared.']);
});

test("a file from before the release runs, with its nulls, stray keys and absent lists", async () => {
  const { nodes, edges } = startup([{ ...set("__proto__", "x", expr("int", "2")), label: null, selected: true }]);
  const workflow = {
    nodes,
    edges,
    functions: null,
    channels: [{ type: "LOG", id: "l", driverId: "old" }],
    declaredVariables: [variable("x", "int")],
  };
  expect(await (await simulated(workflow)).output()).toEqual({ x: 2 });
});

test("the published schema takes the example, and refuses a node that lacks an argument", () => {
  const read = (path) => JSON.parse(readFileSync(ROOT + path, "utf8"));
  const fits = new Ajv2020({ strict: false }).compile(read("schemas/foresthub.schema.json"));
  const workflow = read("examples/foresthub/sump.json");
  expect(
    [workflow, { workflow, mapping: read("examples/foresthub/mapping.json") }, file([node("t", "Ticker")], [])].map(
      (each) => fits(each),
    ),
  ).toEqual([true, true, false]);
});

test("an unknown option is refused, also deep in the format's own", () =>
  expect(async () => doctor({ data: ":memory:", load: { edge: { webSearch: { zzz: 1 } } } })).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining('no option "load.edge.webSearch.zzz"'),
  }));

test("a boot file's resources stand in for a manifest", async () => {
  const resources = { serials: { modem: { device: "/dev/x", baud: 9600 } }, mqttBrokers: {} };
  expect(await loadDevices(saved({ boot: { workflow: {}, resources } }).boot)).toEqual(resources);
});
