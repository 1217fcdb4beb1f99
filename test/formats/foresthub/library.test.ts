import { EventEmitter, once } from "node:events";
import { EdgeScope, executor, load, MissingFieldError, workflow } from "troupe";
import { expect, test } from "vitest";
import {
  chain,
  edge,
  EMIT,
  engineWith,
  file,
  into,
  LOG,
  node,
  note,
  outputOf,
  ref,
  saved,
  START,
  startup,
  task,
  text,
  toolEdge,
  valueIn,
  variable,
} from "./support.ts";

test("an engine deploys what its injected builder makes", async () => {
  const waiting = workflow("own")
    .start(executor({ id: "wait", execute: (_, ctx) => ctx.receive("end") }))
    .build();
  const builder = (deployment, build) => {
    if (deployment.workflow.broken) throw new Error("Not today.");
    return deployment.workflow.own
      ? waiting
      : build({ workflow: startup([note("say", deployment.mapping.word)], { declaredVariables: [LOG] }) });
  };
  const engine = await engineWith({ builder });
  expect(engine.isRunning()).toBe(false);
  const own = await engine.deploy({ own: true });
  await expect(engine.deploy({ broken: true })).rejects.toThrow("Not today.");
  expect([engine.isRunning(), await engine.status()]).toEqual([true, { status: "running" }]);

  expect(await (await engine.deploy({}, { word: "hi" })).output()).toEqual({ log: "hi;" });
  expect((await own.status()).status).toBe("cancelled");
  await expect.poll(() => engine.isRunning()).toBe(false);
});

test("the model client, the retriever, the mirror, the transports and the supervisor can each be replaced", async () => {
  const told = [];
  const replies = [
    { toolCallRequests: [{ callId: "1", name: "append_memory", arguments: { file: "m", content: "!" } }] },
    "Dry.",
  ];
  let receive;
  const services = {
    llm: { chat: ({ input }) => (told.push(["chat", input[0].value]), replies.shift()) },
    retriever: { query: async ({ collectionId, query }) => [{ content: `${collectionId}/${query}` }] },
    memoryMirror: {
      hydrate: async () => [{ id: "m", content: "old" }],
      push: async (...args) => told.push(["push", ...args]),
    },
    supervisor: { register: async ({ status }) => told.push(["register", status]), heartbeat: async () => undefined },
    transports: {
      subscribe: (_, deliver) => (receive = deliver),
      publish: ({ topic, payload }) => told.push(["publish", topic, payload]),
      closeAll: () => told.push(["closeAll"]),
    },
  };
  const nodes = [
    node("got", "OnMqttMessage", { channelReference: "bus", dataType: "string", output: EMIT }),
    node("find", "Retriever", { memoryReference: "docs", topK: 1, query: text("${}", "got.output"), output: EMIT }),
    node("ask", "Agent", { model: "any", answer: EMIT, memoryRefs: [{ id: "m", mode: "rw" }] }),
    node("say", "MqttPublish", { channelReference: "bus", value: text("${}", "ask.answer") }),
  ];
  const rest = {
    channels: [{ type: "MQTT", id: "bus", topic: "soil" }],
    memory: [{ type: "MemoryFile", id: "m", label: "m" }],
  };
  const engine = await engineWith(services);
  const edges = [edge("got", "find"), task("find", "ask", text("${}", "find.output")), edge("ask", "say")];
  await engine.deploy(
    file(nodes, edges, rest),
    { bus: { ref: "b" } },
    { b: { type: "mqtt", brokerUrl: "mqtt://127.0.0.1:1", publishPrefix: "farm/" } },
  );
  await receive("wet?");
  // The mirror is pushed to in the background, before or after the message is published.
  await expect.poll(() => told.map(([what]) => what)).toEqual(expect.arrayContaining(["push", "publish"]));
  await engine.stop();
  expect(told.map(String).toSorted()).toEqual([
    "chat,docs/wet?",
    "chat,docs/wet?",
    "closeAll",
    'publish,farm/soil,"Dry."',
    "push,m,old!",
    "register,online",
  ]);
});

test("custom actions, triggers and tool providers are set up, run and closed", async () => {
  const [life, bell, written] = [[], new EventEmitter(), []];
  const lifecycle = (name) => ({ setup: () => life.push(`setup ${name}`), close: () => life.push(`close ${name}`) });
  const nodes = {
    Bell: () => ({
      ...lifecycle("bell"),
      slots: { output: "int" },
      async wait({ signal }) {
        const [output] = await once(bell, "ring", { signal });
        return { output, update: (scope) => scope.setConversation(`ring ${output}`) };
      },
    }),
    Route: (route) => ({
      wiring: "branching",
      setup: ({ subscribe }) => subscribe("count", (value) => written.push(value)),
      execute(scope) {
        scope.set("count", scope.resolve("count") + route.required("step"));
        if (scope.resolve("bell/output") === 0) throw new Error("No such bell.");
        return route.edges[scope.resolve(ref("bell.output")) - 1].to;
      },
    }),
    Clock: () => ({ ...lifecycle("clock"), tools: [{ name: "time", run: () => "noon" }] }),
  };
  const llm = {
    chat: ({ input }) =>
      input.length > 1 ? `${input[0].value} at ${input[2].output}` : { toolCallRequests: [{ name: "time" }] },
  };
  const graph = file(
    [
      node("bell", "Bell"),
      node("route", "Route", { step: 2 }),
      note("front", "front"),
      node("ask", "Agent", { model: "m", answer: into("log") }),
      node("clock", "Clock"),
    ],
    [...chain("bell", "route", "front"), edge("route", "ask"), toolEdge("ask", "clock")],
    { declaredVariables: [LOG, variable("count", "int")] },
  );
  const engine = await engineWith({ nodes, llm });
  const run = await engine.deploy(graph);
  for (const ring of [2, 0, 1]) {
    await expect.poll(() => bell.listenerCount("ring")).toBe(1);
    bell.emit("ring", ring);
  }
  await expect.poll(() => valueIn(run, "log")).toBe("ring 2 at noonfront;");
  expect([await valueIn(run, "count"), written]).toEqual([6n, [2, 4, 6]]);
  expect((await engine.status()).lastError).toMatchObject({ node: "route", message: 'Node "route": No such bell.' });
  await engine.stop();
  expect([life, bell.listenerCount("ring")]).toEqual([["setup bell", "setup clock", "close clock", "close bell"], 0]);
});

test("a scope stands alone too", async () => {
  const scope = new EdgeScope();
  const subscription = scope.subscribe("n");
  scope.set("n", 2.9, "int");
  scope.set(ref("n"), 2);
  scope.setConversation(["a", "b"]);
  subscription.close();
  scope.set("n", 0.5);
  const seen = [];
  for await (const value of subscription) seen.push(value);
  expect([seen, scope.resolve("declared/n"), scope.getConversation()]).toEqual([[2, 2], 0.5, ["a", "b"]]);
  expect(() => scope.resolve("absent")).toThrow('There is no variable "absent" of "declared".');
});

test("a missing field is a typed error that names the node and the field", async () => {
  const draft = file(
    [START, node("tick", "Ticker"), node("pin", "ReadPin", { pinReference: "", signalType: "digital" })],
    [],
  );
  const error = await load(saved({ draft }).draft).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(MissingFieldError);
  expect(error).toMatchObject({
    node: "tick",
    field: "intervalValue",
    problems: [{}, { message: 'Node "pin" lacks the required field "pinReference".' }],
  });

  const nodes = { Blink: (blink) => ({ times: blink.required("times"), execute() {} }) };
  await expect(outputOf(startup([node("b", "Blink")]), { nodes })).rejects.toMatchObject({
    name: "MissingFieldError",
    node: "b",
    field: "times",
  });
});
