import { callEdgeFunction } from "troupe";
import { describe, expect, test } from "vitest";
import { newStore } from "../../support/stores.ts";
import {
  chain,
  edge,
  EMIT,
  engineWith,
  expr,
  file,
  into,
  loaded,
  LOG,
  node,
  note,
  ref,
  set,
  simulated,
  START,
  startup,
  text,
  valueIn,
  variable,
} from "./support.ts";

const ticker = (id, intervalValue, intervalUnit = "seconds") => node(id, "Ticker", { intervalValue, intervalUnit });
const increment = (id, name) => set(id, name, expr("int", "${} + 1", name));

/** The nodes that have run, with the seconds since the start. */
async function visits(simulation, ...ids) {
  const history = await simulation.history();
  const done = history.filter(({ type, executor }) => type === "executor.completed" && ids.includes(executor));
  return done.map(({ executor, at }) => `${executor}@${Math.floor((at - history[0].at) / 1000)}`);
}

describe("a workflow whose only trigger is OnStartup", () => {
  const counting = file(
    [
      START,
      node("more", "If", { condition: expr("bool", "${} < 3", "n") }),
      increment("add", "n"),
      note("say", "done"),
    ],
    [edge("start", "more"), edge("more:true", "add"), edge("add", "more"), edge("more:false", "say")],
    {
      declaredVariables: [
        { uid: "n", name: "Count", dataType: "int" },
        LOG,
        variable("share", "float", 0.5),
        variable("on", "bool", null),
      ],
    },
  );

  test("ends with its variables by name, wherever it crashes", async () => {
    const expected = { Count: 3, log: "done;", share: 0.5, on: false };
    const whole = await simulated(counting);
    expect(await whole.output()).toEqual(expected);
    for (let commit = 1; commit <= whole.commits; commit++) {
      expect(await (await simulated(counting, { crashAt: [commit] })).output()).toEqual(expected);
    }
  });

  test("fails with a node's error", async () => {
    const { status, error } = await (await simulated(startup([set("half", "n", expr("int", "1 / 0"))]))).result();
    expect([status, error.executor, error.message]).toEqual([
      "failed",
      "half",
      expect.stringMatching(/^Node "half".*divides by zero/),
    ]);
  });

  test("keeps a large value out of the messages between nodes", async () => {
    const [big, hops] = ["x".repeat(20_000), Array.from({ length: 5 }, (_, index) => increment(`hop${index}`, "n"))];
    const declaredVariables = [variable("big", "string", big), variable("n", "int"), variable("copy", "string")];
    const sizes = [];
    const interceptors = [
      {
        handler: ({ executor, message }, next) => (
          executor.startsWith("hop") && sizes.push(Object.values(message.scope.values).join().length),
          next()
        ),
      },
    ];
    const simulation = await simulated(
      startup([...hops, set("twice", "copy", text("${}${}", "big", "big"))], { declaredVariables }),
      { interceptors },
    );
    expect(await simulation.output()).toEqual({ big, n: 5, copy: big + big });
    expect(sizes.map((size) => size < 100)).toEqual(Array(5).fill(true));
  });
});

describe("timers", () => {
  test("a ticker keeps its rate through a crash, and an error ends only its flow", async () => {
    const workflow = file(
      [
        ticker("tick", 10),
        increment("add", "n"),
        set("risk", "m", expr("int", "1 / (${} - 2)", "n")),
        note("after", ""),
      ],
      chain("tick", "add", "risk", "after"),
      { declaredVariables: [variable("n", "int"), LOG] },
    );
    const simulation = await simulated(workflow);
    await simulation.advance(15_000);
    await simulation.crash();
    await simulation.advance(20_000);
    expect(await visits(simulation, "add", "after")).toEqual(["add@10", "after@10", "add@20", "add@30", "after@30"]);
    expect((await simulation.history()).filter(({ name }) => name === "edge.error")).toMatchObject([
      { data: { node: "risk" } },
    ]);
  });

  test("an alarm rings at its local time on its days", async () => {
    const friday = new Date(2026, 0, 2, 7, 5).getTime();
    const alarms = [
      node("weekly", "Alarm", { time: "7:5", days: ["FRI", "sun"] }),
      node("daily", "Alarm", { time: "08:05" }),
    ];
    const simulation = await simulated(file(alarms, []), { now: friday });
    await simulation.advance(2 * 86_400_000 + 1000);
    expect(await visits(simulation, "weekly", "daily")).toEqual(["daily@3600", "daily@90000", "weekly@172800"]);
  });

  test("a Delay with no edge into it fires once, from the start", async () => {
    const simulation = await simulated(
      file([node("wait", "Delay", { delayMs: 5000 }), note("late", "")], chain("wait", "late"), {
        declaredVariables: [LOG],
      }),
    );
    await simulation.advance(60_000);
    expect(await visits(simulation, "late")).toEqual(["late@5"]);
  });

  test("a Delay that is reached lets other flows run, and remembers one more arrival", async () => {
    const nodes = [
      ticker("tick", 1),
      increment("add", "n"),
      node("few", "If", { condition: expr("bool", "${} <= 3", "n") }),
      node("wait", "Delay", { delayMs: 10_500 }),
      note("late", ""),
    ];
    const edges = [...chain("tick", "add", "few"), edge("few:true", "wait"), edge("wait", "late")];
    const simulation = await simulated(file(nodes, edges, { declaredVariables: [variable("n", "int"), LOG] }));
    await simulation.advance(5000);
    await simulation.crash();
    await simulation.advance(35_000);
    expect(await visits(simulation, "late")).toEqual(["late@11", "late@22"]);
  });
});

describe("OnThreshold", () => {
  async function crossings(writes, watch, target = "level") {
    const nodes = [START, ...writes.map((value, index) => set(`w${index}`, target, expr("float", `${value}f`)))];
    const workflow = file(
      [
        ...nodes,
        node("over", "OnThreshold", { variable: ref(target), output: EMIT, ...watch }),
        note("say", "${}", "over.output"),
        node("probe", "WebFetch", { url: text(""), output: EMIT }),
      ],
      [...chain(...nodes.map(({ id }) => id)), edge("over", "say")],
      { declaredVariables: [variable("level", "float", 0), LOG] },
    );
    const run = await (await engineWith({ data: ":memory:" })).deploy(workflow);
    await expect
      .poll(async () => (await run.history()).some(({ executor }) => executor === `w${writes.length - 1}`))
      .toBe(true);
    await expect.poll(async () => (await run.status()).status).toBe("waiting");
    return valueIn(run, "log");
  }

  test.each([
    [
      "keeps to its deadband",
      [1850, 1950, 1750, 1700, 1900, 1901],
      { threshold: 1800, deadband: 100 },
      "level",
      "1700;1901;",
    ],
    [
      "flips its side also when the direction is not wanted",
      [0, 9, 0, 8],
      { threshold: 5, direction: "rising" },
      "level",
      "9;8;",
    ],
    ["sees a node output's first zero", [9, 1], { threshold: 5 }, "probe.output", "9;1;"],
    ["rounds its limit to 32 bits", [0, 0.7], { threshold: 0.7 }, "level", "0.7;"],
  ])("%s", async (_, writes, watch, target, expected) => {
    expect(await crossings(writes, watch, target)).toBe(expected);
  });
});

const call = (id, functionId, inputBindings, outputBindings) =>
  node(id, "FunctionCall", { inputBindings, outputBindings }, { functionId });

const factorial = {
  functionInfo: {
    id: "fact",
    version: 1,
    name: "factorial",
    arguments: [variable("k", "int")],
    returns: [variable("r", "int")],
  },
  outputAssignments: { r: expr("int", "${}", "acc") },
  declaredVariables: [variable("acc", "int", 1)],
  nodes: [
    node("in", "OnFunctionCall"),
    node("deeper", "If", { condition: expr("bool", "${} != 1", "fnarg.k") }),
    call("again", "fact", { k: expr("int", "${} - 1", "fnarg.k") }, { r: EMIT }),
    set("times", "acc", expr("int", "${} * ${}", "fnarg.k", "again.r")),
  ],
  edges: [edge("in", "deeper"), edge("deeper:true", "again"), edge("again", "times")],
};

const calling = (k, id = "call", functionId = "fact") =>
  startup([call(id, functionId, { k: text(k) }, { r: into("acc") })], {
    functions: [factorial],
    declaredVariables: [variable("acc", "int", 7)],
  });

describe("functions", () => {
  test("have a scope of their own, cast their arguments, and may recurse", async () => {
    expect(await (await simulated(calling("20"), { crashAt: [9, 30] })).output()).toEqual({
      acc: 2432902008176640000n,
    });
  });

  test("are found by the node's own id too", async () => {
    expect(await (await simulated(calling("4", "fact", ""))).output()).toEqual({ acc: 24 });
  });

  test("can be called directly, with or without an engine", async () => {
    expect(await callEdgeFunction(calling("1"), "factorial", { k: 5 })).toEqual({ r: 120 });
    await expect(callEdgeFunction(calling("1"), "fact", { k: "5" })).rejects.toThrow(/"k".*Expected an int/);
    const engine = await engineWith();
    await engine.deploy(calling("1"));
    expect(await engine.call("fact", { k: 3 })).toEqual({ r: 6 });
  });

  test("an endless recursion ends with an error", { tags: "slow" }, async () => {
    const run = await (await engineWith({ data: ":memory:" })).deploy(calling("0"));
    expect((await run.result()).error.message).toBe(
      'Node "again": Calls of "factorial" are nested more than 1024 deep.',
    );
  });
});

test("an endless cycle can be stopped, and another workflow deployed", async () => {
  const engine = await engineWith();
  const run = await engine.deploy(
    file([START, increment("spin", "n")], chain("start", "spin", "spin"), {
      declaredVariables: [variable("n", "int")],
    }),
  );
  await expect.poll(async () => (await run.status()).seq).toBeGreaterThan(200);
  await engine.stop();
  expect([engine.isRunning(), (await run.status()).status]).toEqual([false, "cancelled"]);
  expect(await (await engine.deploy(calling("3"))).output()).toEqual({ acc: 6 });
});

test("a fork works off its queue and ends", async () => {
  const troupe = await newStore("embedded").client();
  const workflow = await loaded(
    file([START, node("wait", "Delay", { delayMs: 5 }), increment("add", "n")], chain("start", "add", "wait", "add"), {
      declaredVariables: [variable("n", "int")],
    }),
  );
  const run = await troupe.start(workflow, undefined);
  await expect.poll(() => valueIn(run, "n")).toBeGreaterThan(2n);
  const { seq } = (await run.history()).filter(({ executor }) => executor === "add")[1];
  await run.cancel();
  expect(await (await run.fork({ at: seq })).output()).toEqual({ n: 2 });
});
