import { agent, executor, tool, workflow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { latch } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { eventsOf } from "../support/world.ts";
import { alone, calling, play, resultsOf, stepsOf, toolResults } from "./support.ts";

const NUMBER = {
  Zod: z.object({ n: z.number() }),
  JSON: { type: "object", properties: { n: { type: "number" } }, required: ["n"] },
};

describe("a function as a tool", () => {
  test("the calls of one turn run at once, and their results keep the calls' order", async () => {
    const second = latch();
    const meet = tool({ name: "meet", run: async ({ n }) => (n === 1 ? await second.opened : second.open(), n) });
    expect(
      await resultsOf(
        [meet],
        [
          ["meet", { n: 1 }],
          ["meet", { n: 2 }],
        ],
      ),
    ).toEqual(["1", "2"]);
  });

  test.each(Object.entries(NUMBER))("with a %s schema, bad calls go back and nothing is coerced", async (_, input) => {
    const ran = [];
    const note = tool({ name: "note", description: "Notes.", input, run: ({ n }) => void ran.push(n) });
    const calls = [
      ["note", { n: "1" }],
      ["note", '{"n": 1'],
      ["note", "[1]"],
      ["note", ""],
      ["nope"],
      ["note", { n: 2 }],
    ];
    const run = play({ tools: [note] }, [calling(...calls), "done"]);
    expect(await run.output()).toBe("done");
    expect(ran).toEqual([2]);
    expect(run.calls[0].tools).toEqual([{ name: "note", description: "Notes.", parameters: NUMBER.JSON }]);
    expect(toolResults(run.calls[1])).toEqual(
      [/n: .*number/, /not valid JSON/, /object/, /n/, /no tool "nope". The tools are: note/, /^Done/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
    );
    expect(run.calls[1].messages.filter(({ isError }) => isError)).toHaveLength(5);
    expect(await stepsOf(run)).toHaveLength(8);
  });

  test.each([[{}], [{ $schema: "http://json-schema.org/draft-04/schema#" }], [{ $async: true }]])(
    "a JSON Schema with %j tells the model the choices, and the field that is too many",
    async (extra) => {
      const input = { ...extra, properties: { size: { enum: ["S", "M"] } }, additionalProperties: false };
      const results = await resultsOf(
        [tool({ name: "pick", input, run: () => "ok" })],
        [["pick", { size: "L", hue: 1 }], ["pick"]],
      );
      expect(results).toEqual([expect.stringMatching(/"hue".*size: .*\["S","M"\]/), "ok"]);
    },
  );

  test("its error or timeout goes back to the model, after retries with the same key", async () => {
    const keys = [];
    const failing = (_, { key }) => (keys.push(key), Promise.reject(new Error("no such city")));
    const tools = [
      tool({ name: "fail", retry: { attempts: 2 }, run: failing }),
      tool({ name: "hang", timeoutMs: 20, run: (_, { signal }) => new Promise(() => signal) }),
    ];
    const results = await resultsOf(tools, [["fail"], ["hang"]]);
    expect(results).toEqual(["Error: no such city", expect.stringMatching(/timed out after 20 ms/)]);
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  test("any result reaches the model as text", async () => {
    class Point {
      x = 1;
    }
    const values = [new Point(), new Map([["a", 1n]]), null, new Date(0), Buffer.from("hi"), "\ud800"];
    const give = tool({ name: "give", run: ({ index }) => values[index] });
    const results = await resultsOf(
      [give],
      values.map((_, index) => ["give", { index }]),
    );
    expect(results).toEqual(['{"x":1}', '{"a":"1"}', "null", '"1970-01-01T00:00:00.000Z"', "hi", "\ufffd"]);
  });

  test("it gets the parsed arguments and the run's context; an input that is no object travels as `input`", async () => {
    const tools = [
      tool({
        name: "who",
        input: z.object({ n: z.number().default(7) }),
        run: ({ n }, ctx) => [n, ctx.id, ctx.params.a],
      }),
      tool({ name: "shout", input: z.string(), run: (text) => text.toUpperCase() }),
    ];
    const results = await resultsOf(tools, [["who"], ["shout", { input: "a" }], ["shout", { text: "a" }]], {
      params: { a: 1 },
    });
    expect(results).toEqual(['[7,"helper",1]', "A", expect.stringMatching(/required.*input/)]);
  });

  test("it may wait only with ownSteps, and is told so", async () => {
    const asking = (ownSteps) => [tool({ name: "ask", ownSteps, run: (_, ctx) => ctx.ask("Colour?") })];
    expect(await resultsOf(asking(true), [["ask"]], { answer: () => "red" })).toEqual(["red"]);
    await expect(resultsOf(asking(false), [["ask"]])).rejects.toThrow(/"ask" needs ownSteps/);
  });

  test("a name stands for one of the node's tools", async () => {
    const tools = { twice: ({ n }) => n * 2, other: tool({ name: "half", run: ({ n }) => n / 2 }) };
    expect(
      await resultsOf(
        ["twice", "half"],
        [
          ["twice", { n: 4 }],
          ["half", { n: 4 }],
        ],
        { tools },
      ),
    ).toEqual(["8", "2"]);
    await expect(resultsOf(["constructor"], [], { tools })).rejects.toThrow(/no tool "constructor".*--tools/);
  });

  test("a schema that cannot be used fails the agent, not the model", async () => {
    const broken = tool({ name: "broken", input: { type: "object", required: "n" }, run: () => 1 });
    await expect(resultsOf([broken], [["broken"]])).rejects.toThrow(/schema that cannot be used/);
  });

  test.each([
    [{ name: "a b" }, /its name must be/],
    [{ run: undefined }, /run must be/],
    [{ input: { n: z.number() } }, /z\.object/],
    [{ aprove: true }, /no option "aprove"/],
  ])("wrong options %# are refused", (options, message) => {
    expect(() => tool({ name: "t", run: () => 1, ...options })).toThrow(message);
  });
});

describe("actors as tools", () => {
  test("an executor, a workflow and an agent", async () => {
    const double = executor({ id: "double", input: NUMBER.Zod.transform(({ n }) => n), execute: (n) => n * 2 });
    const loose = executor({ id: "loose.one", execute: (value) => [value] });
    const poet = agent({ id: "poet", model: "m", description: "Writes verse." });
    const studio = workflow("studio")
      .start(agent({ id: "painter", model: "m" }))
      .build();
    const named = tool({ name: "critic", input: z.object({ work: z.string() }), run: agent({ id: "c", model: "m" }) });
    const calls = [
      ["double", { n: 2 }],
      ["double", { n: "2" }],
      ["loose_one", { input: "a" }],
      ["loose_one", { b: 1 }],
      ["poet", { input: "sea" }],
      ["paint", { input: "sky" }],
      ["critic", { work: "x" }],
    ];
    const echo = ({ text }) => `on ${text}`;
    const script = { helper: [calling(...calls), "done"], poet: echo, painter: echo, c: echo };
    const run = play({ tools: [double, loose, poet, tool(studio, { name: "paint" }), named] }, script);
    await run.output();
    expect(toolResults(run.calls.at(-1))).toEqual([
      "4",
      expect.stringMatching(/^Error.*n: /),
      '["a"]',
      '[{"b":1}]',
      "on sea",
      "on sky",
      'on {"work":"x"}',
    ]);
    expect(run.calls[0].tools[2]).toMatchObject({
      description: "Writes verse.",
      parameters: { properties: { input: { type: "string" } }, required: ["input"] },
    });
  });

  test("a placed executor runs on its own node", async () => {
    const sensor = executor({ id: "sensor", place: { node: "shed" }, execute: () => 21 });
    const flow = alone(agent({ id: "helper", model: "m", tools: [sensor], place: { node: "house" } }));
    const model = scriptedModel([calling(["sensor"]), ({ text }) => `It is ${text}.`]);
    const store = newStore("nats");
    const handled = [];
    const watching = (name) => ({
      name,
      interceptors: [{ handler: ({ executor }, next) => (handled.push(`${executor}@${name}`), next()) }],
    });
    await store.node(flow, watching("shed"));
    const house = await store.node(flow, { ...watching("house"), ...model.settings });
    expect(await (await house.start(flow, "How warm?")).output()).toBe("It is 21.");
    expect([...new Set(handled)]).toEqual(["helper@house", "sensor@shed"]);
  });
});

describe("approval", () => {
  test.each(BACKENDS)("on %s each call waits for its own answer, through a restart", async (backend) => {
    const paid = [];
    const pay = tool({
      name: "pay",
      input: NUMBER.Zod,
      approve: ({ n }) => n > 10,
      run: ({ n }) => (paid.push(n), "paid"),
    });
    const flow = alone(agent({ id: "clerk", model: "m", tools: [pay] }));
    const model = scriptedModel([
      calling(["pay", { n: 50 }], ["pay", { n: 1 }], ["pay", { n: 70 }], ["pay", { n: "9" }]),
      "done",
    ]);
    const store = newStore(backend);
    const first = await store.node(flow, model.settings);
    const { id, questions } = await (await first.start(flow, "Pay.")).settled();
    expect(questions.map(({ question }) => question)).toMatchObject(
      [50, 70].map((n) => ({ kind: "approval", tool: "pay", args: { n } })),
    );
    expect(paid).toEqual([1]);
    await first.close();

    const run = (await store.node(flow, model.settings)).run(id);
    await expect(run.answer(questions[0].id, "false")).rejects.toMatchObject({ code: "INVALID_ANSWER" });
    await run.answer(questions[1].id, true);
    await run.answer(questions[0].id, false);
    expect(await run.output()).toBe("done");
    expect(paid).toEqual([1, 70]);
    expect(toolResults(model.calls[1]).slice(0, 3)).toEqual([expect.stringMatching(/denied/), "paid", "paid"]);
    expect(await eventsOf(run, "question.asked")).toHaveLength(2);
  });

  test("it guards an actor too, in the author's words", async () => {
    const wipe = tool(executor({ id: "wipe", execute: () => "wiped" }), { approve: "Really?" });
    const answer = ({ text }) => text === "Really?";
    expect(await resultsOf([wipe], [["wipe"]], { answer })).toEqual(["wiped"]);
    expect(await resultsOf([wipe], [["wipe"]], { answer: () => false })).toEqual([expect.stringMatching(/denied/)]);
  });

  test("an approve function that throws lets nothing through", async () => {
    const risky = tool({ name: "risky", approve: ({ a }) => a.b, run: () => "ran" });
    expect(await resultsOf([risky], [["risky"]])).toEqual([expect.stringMatching(/^Error/)]);
  });
});

test("parameters alone are the tool's input", async () => {
  const parameters = { type: "object", properties: { n: { type: "number" } } };
  const double = tool({ name: "double", parameters, run: ({ n }) => n * 2 });
  expect(double.parameters.properties).toEqual({ n: { type: "number" } });
  const calls = [2, "2"].map((n) => ["double", { n }]);
  expect(await resultsOf([double], calls)).toEqual(["4", expect.stringMatching(/^Error: /)]);
});
