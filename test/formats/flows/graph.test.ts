import fc from "fast-check";
import { executor, load, workflow } from "troupe";
import { simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { BACKENDS, newStore } from "../../support/stores.ts";
import { edges, node, probe, run, saved, set } from "./support.ts";

const nodes = (...ids) => ids.map((id) => (id.startsWith("!") ? node(id.slice(1), { fail: true }) : node(id)));

/** An adapter whose action fails the first `times` calls. */
function flaky(times) {
  let calls = 0;
  const attempt = () => {
    if (++calls <= times) throw new Error(`Call ${calls} failed.`);
    return { calls };
  };
  return [probe, { name: "flaky", actions: { attempt } }];
}

describe("edges", () => {
  test("with none, nodes run in the file's order and the last gives the output", async () => {
    const result = await run({ nodes: [node("a", { n: 1 }), node("b", { n: "{{ a.n + 1 }}" })] });
    expect(result).toMatchObject({
      trace: "a b",
      status: "done",
      output: { n: 2 },
      succeeded: 2,
      failed: 0,
      skipped: 0,
    });
  });

  test.each([
    ["a", "a b -c d"],
    ["!a", "!a -b c d"],
  ])("after %s, pass, fail and always give %s", async (first, trace) => {
    const result = await run({ nodes: nodes(first, "b", "c", "d"), edges: edges("a b", "a c fail", "a d always") });
    expect(result).toMatchObject({ trace, status: "done", skipped: 1 });
  });

  test("a skipped node fires nothing, and a join runs once if any edge fired", async () => {
    const result = await run({
      nodes: nodes("join", "after", "no", "yes", "a"),
      edges: [...edges("a yes", "a no pass false", "no after always"), { from: ["yes", "after"], to: "join" }],
    });
    expect(result).toMatchObject({ trace: "a -no -after yes join", succeeded: 3, skipped: 2 });
  });

  test("an unhandled failure lets the other branches finish, and then fails the run", async () => {
    const result = await run({ nodes: nodes("!a", "b", "c", "d", "e"), edges: edges("a b", "c d", "a e fail false") });
    expect(result).toMatchObject({ trace: "!a -b c d -e", status: "failed", succeeded: 2, failed: 1, skipped: 2 });
    expect(result.error).toMatchObject({ code: "BROKEN", message: "It broke.", executor: "a" });
  });

  test("a failed node's output is its error", async () => {
    const result = await run({ nodes: nodes("!a", "b"), edges: edges("a b fail"), output: "{{ a }}" });
    expect(result.output).toEqual({ error: "It broke.", code: "BROKEN", status: 7 });
  });

  test("conditions are settled as their source ends, so one branch cannot open the other", async () => {
    const result = await run({
      nodes: [set("a", "n", 0), set("b", "n", 1), node("c")],
      edges: edges("a b pass memory.n == 0", "a c pass memory.n != 0"),
    });
    expect(result.trace).toBe("a b -c");
  });

  test("a condition that cannot be worked out fails the node that it guards", async () => {
    const result = await run({ nodes: [node("a", { text: "x" }), node("b")], edges: edges("a b pass a.text > 1") });
    expect(result).toMatchObject({ trace: "a !b", error: { code: "EXPRESSION_FAILED", executor: "b" } });
  });

  test("utility.merge takes the outputs that led to it", async () => {
    const flow = (fields) => ({
      nodes: [node("a", { x: [1] }), node("b", { x: [2] }), node("c"), { id: "m", use: "utility.merge", with: fields }],
      edges: edges("a m", "b m", "c m fail"),
    });
    expect((await run(flow({}))).output).toEqual({ a: { x: [1] }, b: { x: [2] } });
    expect((await run(flow({ strategy: "deep" }))).output).toEqual({ x: [1, 2] });
  });

  test("random flows end as the rules say, whatever may run at once", async () => {
    const link = fc.record({
      a: fc.nat(6),
      b: fc.nat(6),
      on: fc.constantFrom("pass", "fail", "always"),
      when: fc.boolean(),
    });
    const arbitrary = fc.tuple(
      fc.array(fc.boolean(), { minLength: 7, maxLength: 7 }),
      fc.array(link, { maxLength: 12 }),
      fc.constantFrom(1, 2, 9),
    );
    const property = fc.asyncProperty(arbitrary, async ([fails, drawn, maxParallel]) => {
      const links = drawn
        .filter(({ a, b }) => a !== b)
        .map((each) => ({ ...each, a: Math.min(each.a, each.b), b: Math.max(each.a, each.b) }));
      const outcomes = [];
      const fires = ({ a, on, when }) => when && outcomes[a] !== "-" && on !== (outcomes[a] === "!" ? "pass" : "fail");
      for (const [index, fail] of fails.entries()) {
        const incoming = links.filter(({ b }) => b === index);
        outcomes.push(incoming.length > 0 && !incoming.some(fires) ? "-" : fail ? "!" : "");
      }
      const unhandled = outcomes.some(
        (sign, index) => sign === "!" && !links.some((each) => each.a === index && fires(each)),
      );
      const result = await run({
        maxParallel,
        nodes: fails.map((fail, index) => node(`n${index}`, { fail })).reverse(),
        edges: links.map(({ a, b, on, when }) => ({ from: `n${a}`, to: `n${b}`, on, when })),
      });
      expect(result.trace.split(" ").sort()).toEqual(outcomes.map((sign, index) => `${sign}n${index}`).sort());
      expect(result.status).toBe(unhandled ? "failed" : "done");
    });
    await fc.assert(property, { seed: 5, numRuns: 40 });
  });
});

const COUNTING = {
  nodes: [
    set("zero", "n", 0),
    set("add", "n", "{{ memory.n + 1 }}"),
    node("check"),
    node("after", { n: "{{ add.value }}" }),
  ],
  edges: edges("zero add", "add check", "check add pass memory.n < 3", "check after pass memory.n >= 3"),
};

describe("loops", () => {
  test("go round while an edge leads back, and count each node once", async () => {
    const result = await run(COUNTING);
    expect(result).toMatchObject({ trace: "zero add check add check add check after", output: { n: 3 }, succeeded: 4 });
    const visits = result.events.filter(({ kind, node_id }) => kind === "node_started" && node_id === "add");
    expect(visits.map(({ iteration }) => iteration)).toEqual([0, 1, 2]);
  });

  test("stop at maxVisits, with an event", async () => {
    const result = await run({ maxVisits: 2, nodes: nodes("a", "b", "c"), edges: edges("a b", "b a", "b c") });
    expect(result).toMatchObject({ trace: "a b a b ^a c", status: "done" });
    expect(result.events.find(({ kind }) => kind === "iteration_capped").visits).toBe(2);
  });

  test("are bounded by default, and warned of if nothing else ends them", async () => {
    const warnings = [];
    const result = await run({ nodes: nodes("a"), edges: edges("a a") }, { onWarning: (each) => warnings.push(each) });
    expect(result.trace).toBe(`${"a ".repeat(100)}^a`);
    expect(warnings).toMatchObject([{ message: expect.stringContaining("ends this loop") }]);
  });

  const mending = {
    nodes: [{ id: "test", use: "flaky.attempt", maxVisits: 3 }, ...nodes("fix", "ship")],
    edges: edges("test fix fail", "fix test", "test ship"),
  };

  test("can mend a failure", async () => {
    const result = await run(mending, { adapters: flaky(2) });
    expect(result).toMatchObject({ trace: "!test fix !test fix test ship", status: "done", succeeded: 3, failed: 0 });
  });

  test("fail the run if they are stopped with the failure unmended", async () => {
    const result = await run(mending, { adapters: flaky(9) });
    expect(result).toMatchObject({ status: "failed", error: { message: "Call 3 failed." }, skipped: 1 });
  });

  test("nest, and read what a later node gave in the round before", async () => {
    const result = await run({
      nodes: [
        node("outer", { n: "{{ (end.n ?? 0) + 1 }}" }),
        set("inner", "k", "{{ (memory.k ?? 0) + 1 }}"),
        node("end", { n: "{{ outer.n }}" }),
      ],
      edges: edges(
        "outer inner",
        "inner inner pass memory.k % 2 == 1",
        "inner end pass memory.k % 2 == 0",
        "end outer pass end.n < 2",
      ),
    });
    expect(result).toMatchObject({ trace: "outer inner -end inner end outer inner inner end", skipped: 0 });
  });

  test("are skipped whole if nothing leads into them", async () => {
    const result = await run({
      nodes: nodes("a", "b", "c", "d"),
      edges: edges("a b fail", "b c", "c b pass false", "c d"),
    });
    expect(result).toMatchObject({ trace: "a -b -c -d", status: "done" });
  });
});

describe("sub-flows", () => {
  const flow = (retry, ...lines) => ({
    nodes: [node("a"), { id: "b", use: "flaky.attempt" }, ...nodes("c", "good", "bad")],
    subflows: [{ id: "unit", nodes: ["a", "b", "c"], retry }],
    edges: edges("a b", "b c", ...lines),
    output: "{{ unit }}",
  });

  test("run again whole when a node fails", async () => {
    const result = await run(flow(2, "unit good", "unit bad fail"), { adapters: flaky(2) });
    expect(result).toMatchObject({ trace: "a !b -c a !b -c a b c good -bad", succeeded: 4, failed: 0, skipped: 1 });
    expect(result.output).toEqual({ attempts: 3 });
  });

  test.each(["unit", "c"])("decide the edges from %s by their own result", async (from) => {
    const result = await run(flow({ attempts: 2, delayMs: 1 }, `${from} good`, `${from} bad fail`), {
      adapters: flaky(9),
    });
    expect(result).toMatchObject({ trace: "a !b -c a !b -c -good bad", status: "done" });
    expect(result.output).toMatchObject({ attempts: 2, node: "b", error: "Call 2 failed." });
  });

  test("fail the run if no edge handles them", async () => {
    const result = await run(flow(0, "c good", "c bad"), { adapters: flaky(9) });
    expect(result).toMatchObject({ trace: "a !b -c -good -bad", status: "failed", error: { executor: "b" } });
  });

  test.each(["unit", "a"])("are skipped if no edge to %s fires", async (to) => {
    const result = await run(flow(1, `good ${to} fail`, "unit bad always"), { adapters: flaky(0) });
    expect(result.trace).toBe("good -a -b -c -bad");
  });

  test("can stand in a loop", async () => {
    const result = await run(flow(0, "unit bad fail", "bad unit", "unit good"), { adapters: flaky(1) });
    expect(result).toMatchObject({ trace: "a !b -c bad a b c good", status: "done", failed: 0 });
  });
});

describe("limits on parallel nodes", () => {
  /** Each call waits until `width` of them are at work, or no more can come. */
  async function peakOf(limits, width) {
    const seen = { atWork: 0, peak: 0, begun: 0 };
    async function work() {
      seen.peak = Math.max(seen.peak, ++seen.atWork);
      const wave = Math.min(6, Math.ceil(++seen.begun / width) * width);
      await expect.poll(() => seen.begun).toBeGreaterThanOrEqual(wave);
      seen.atWork--;
    }
    const flow = { ...limits, nodes: [..."abcdef"].map((id) => ({ id, use: "slow.work" })) };
    expect(await run(flow, { adapters: { slow: { work } } })).toMatchObject({ status: "done", succeeded: 6 });
    return seen.peak;
  }

  test.each([
    [{}, 1],
    [{ maxParallel: 3 }, 3],
    [{ max_parallel_nodes: 6 }, 6],
    [{ maxParallel: 6, nodeTypeLimits: { slow: 2 } }, 2],
    [{ maxParallel: 4, node_type_limits: { action: 3, ai: 1 } }, 3],
  ])("%j lets %i run at once", async (limits, width) => expect(await peakOf(limits, width)).toBe(width));

  test("a slow node holds one place only, and whoever reads it waits for it", async () => {
    let release;
    const adapters = {
      gate: { wait: () => new Promise((resolve) => (release = resolve)), open: () => release({ n: 1 }) },
      probe: probe.actions,
    };
    const flow = {
      maxParallel: 2,
      nodes: [
        { id: "slow", use: "gate.wait" },
        node("reader", { n: "{{ slow.n }}" }),
        ...COUNTING.nodes,
        { id: "open", use: "gate.open" },
      ],
      edges: [...COUNTING.edges, ...edges("after open")],
      output: "{{ reader.n }}",
    };
    expect(await run(flow, { adapters })).toMatchObject({ output: 1, succeeded: 7 });
  });
});

describe("a node's options", () => {
  test.each([
    [2, "a"],
    [1, "!a"],
    [{ attempts: 3, delayMs: 1 }, "a"],
    [{ attempts: 2 }, "!a"],
  ])("retry %j, after two failures, gives %s", async (retry, trace) => {
    expect((await run({ nodes: [{ id: "a", use: "flaky.attempt", retry }] }, { adapters: flaky(2) })).trace).toBe(
      trace,
    );
  });

  test.each([
    { use: "shell.run-command", with: { command: "sleep 600" } },
    { use: "utility.sleep", with: { ms: 600_000 } },
  ])("timeoutMs sends $use down its fail edge", async (action) => {
    const result = await run({
      nodes: [{ id: "a", ...action, timeoutMs: 50 }, node("b")],
      edges: edges("a b fail"),
      output: "{{ a.code }}",
    });
    expect(result).toMatchObject({ trace: "!a b", output: "TIMEOUT" });
  });

  test("place runs the action on that node, and a skipped one waits for nobody", async () => {
    const store = newStore("nats");
    const adapters = (name) => ({ here: { name: () => name } });
    for (const [name, labels] of [
      ["plain", {}],
      ["strong", { gpus: "2" }],
    ])
      await (await store.client({ name, labels, adapters: adapters(name) })).hostFiles();
    const placed = (id, place) => ({ id, use: "here.name", place });
    const file = saved({
      nodes: [placed("a", { labels: { gpus: 2 } }), placed("b", "plain"), placed("c", { node: "absent" })],
      edges: edges("b c fail"),
      output: ["{{ a }}", "{{ b }}"],
    });
    const started = await (await store.client()).start(await load(file, { adapters: adapters("client") }), {});
    expect(await started.output()).toEqual(["strong", "plain"]);
  });
});

test("a crash after any commit changes neither the result nor the events", { tags: "slow" }, async () => {
  const flow = await load(
    saved({
      ...COUNTING,
      maxParallel: 2,
      nodes: [...COUNTING.nodes, node("x", { fail: true }, { retry: 1 }), node("y"), node("z")],
      subflows: [{ id: "unit", nodes: ["x"], retry: 1 }],
      edges: [...COUNTING.edges, ...edges("unit y fail", "unit z")],
      output: "{{ after.n }}",
    }),
    { adapters: [probe] },
  );
  const outcomeOf = async (simulation) => {
    const { output, succeeded, failed, skipped } = await simulation.result();
    const events = (await simulation.history()).filter(({ type }) => type === "custom");
    return {
      output,
      succeeded,
      failed,
      skipped,
      events: events.map(({ name, data }) => `${name} ${data.node_id} ${data.iteration}`).sort(),
    };
  };
  const whole = simulate(flow, {});
  const expected = await outcomeOf(whole);
  expect(expected).toMatchObject({ output: 3, succeeded: 5, failed: 1, skipped: 1 });
  for (let commit = 1; commit <= whole.commits; commit++)
    expect(await outcomeOf(simulate(flow, {}, { crashAt: [commit] }))).toEqual(expected);
});

test("a flow can be replayed, and forked before a node", async () => {
  const troupe = await newStore("embedded").client();
  const flow = await load(saved({ ...COUNTING, output: "{{ after.n & $length(input) }}" }), { adapters: [probe] });
  const original = await troupe.start(flow, "x".repeat(50_000));
  expect(await original.output()).toBe("350000");
  const { seq } = (await original.history()).find(({ executor }) => executor === "after");
  expect(await (await original.fork({ at: seq, workflow: flow })).result()).toMatchObject({
    output: "350000",
    succeeded: 4,
  });
  expect(await original.replay(flow)).toMatchObject({ ok: true });
});

test.each(BACKENDS)("loaded flows are children of a workflow, on %s", async (backend) => {
  const child = (name, factor) =>
    load(saved({ flow: name, nodes: [set("a", "n", `{{ input * ${factor} }}`)], output: "{{ memory.n }}" }));
  const [double, triple] = [await child("double", 2), await child("triple", 3)];
  const both = executor({ id: "both", execute: (n, ctx) => ctx.callEach(triple, [n, n + 1]) });
  const parent = workflow("parent").start(double).edge(double, both).build();
  const troupe = await newStore(backend).node(parent);
  expect(await (await troupe.start(parent, 5)).output()).toEqual([30, 33]);
});
