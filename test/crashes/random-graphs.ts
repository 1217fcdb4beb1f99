import fc from "fast-check";
import { executor, forEach, machine, workflow } from "troupe";
import { assign, createMachine, emit } from "xstate";

/**
 * Random workflows from one number to one number, built of every kind of executor and edge. Their results do not
 * depend on timing, so a run with crashes must end exactly like one without.
 */
export const { block: blocks } = fc.letrec((tie) => {
  const of = (kind, fields = {}) => fc.record({ kind: fc.constant(kind), ...fields });
  const [one, two] = [{ a: tie("block") }, { a: tie("block"), b: tie("block") }];
  const leaves = [
    "pure",
    "steps",
    "sleep",
    "ask",
    "retry",
    "stepRetry",
    "caught",
    "race",
    "state",
    "shared",
    "machine",
    "sends",
  ];
  return {
    block: fc.oneof(
      { maxDepth: 3, depthSize: "medium" },
      fc.constantFrom(...leaves).map((kind) => ({ kind })),
      of("then", two),
      of("join", two),
      of("switch", two),
      of("loop", one),
      of("each", { ...one, concurrency: fc.constantFrom(undefined, 1, 2) }),
      of("child", { ...one, schedule: fc.constantFrom("eager", "supersteps") }),
      of("guest", one),
    ),
  };
});

const mix = (...numbers) => numbers.reduce((hash, n) => (hash * 31 + (n ?? 7)) % 1_000_003, 17);

/** `effect(key)` is called for each step that really runs and succeeds. */
export function build(block, effect, schedule = "eager") {
  let count = 0;
  const node = (execute, options = {}) => executor({ id: `n${++count}`, execute, ...options });
  const step = (ctx, name, value) => ctx.step(name, ({ key }) => (effect(key), value));
  const fail = () => Promise.reject(new Error("planned"));

  const handlers = {
    pure: () => node((n) => mix(n), { pure: true }),
    steps: () =>
      node(async (n, ctx) =>
        mix(...(await Promise.all([1, 2].map((k) => step(ctx, "s", n + k)))), await step(ctx, "t", n)),
      ),
    sleep: () => node(async (n, ctx) => (await ctx.sleep(n % 5000), step(ctx, "s", mix(n)))),
    ask: () => node(async (n, ctx) => mix(await step(ctx, "s", n), await ctx.ask(n))),
    retry: () =>
      node(async (n, ctx) => mix(await step(ctx, "s", n), ctx.attempt < 3 ? await fail() : 1), {
        retry: { attempts: 3, delayMs: 10 },
      }),
    stepRetry: () =>
      node((n, ctx) =>
        ctx.step("s", ({ attempt, key }) => (attempt < 2 ? fail() : (effect(key), mix(n))), { retry: { attempts: 2 } }),
      ),
    race: () => node((n, ctx) => Promise.race([ctx.receive("never"), ctx.sleep(100).then(() => mix(n, 2))])),
    shared: () =>
      node(async (n, ctx) => {
        const key = ctx.uuid();
        ctx.shared.add(key, n);
        await ctx.sleep(1);
        ctx.shared.add(key, 1);
        return ctx.shared.get(key);
      }),
  };

  function asWorkflow(inner, options = {}) {
    const graph = workflow(`w${++count}`, options);
    const [first, last] = wire(graph, inner);
    const exit = node((n) => n);
    return graph.start(first).edge(last, exit).build();
  }

  /** Three messages through `middle`, in a workflow of their own, and the sum of what comes out. */
  function threeThrough(middle, read = (n) => n) {
    const source = node(async (n, ctx) => {
      for (const k of [1, 2, 3]) await (ctx.send(n + k), ctx.sleep(k));
    });
    const state = () => ({ seen: [] });
    const gather = node(
      (n, ctx) => (ctx.state.seen.push(read(n)) < 3 ? undefined : mix(...ctx.state.seen.toSorted())),
      { state },
    );
    return workflow(`w${++count}`).start(source).edge(source, middle).edge(middle, gather).build();
  }

  function single({ kind, a, schedule }) {
    if (kind === "child") return asWorkflow(a, { schedule });
    if (kind === "sends") return threeThrough(handlers.steps());
    if (kind === "state")
      return threeThrough(node(async (n, ctx) => (ctx.state += await step(ctx, "s", n)), { state: () => 0 }));
    if (kind === "guest") {
      const guest = asWorkflow(a);
      return node(async (n, ctx) => mix(await ctx.call(guest, n), await step(ctx, "s", n)));
    }
    if (kind !== "machine") return handlers[kind]();
    const add = assign({ total: ({ context, event }) => context.total + event.message });
    const logic = createMachine({
      context: { total: 0 },
      initial: "idle",
      states: {
        idle: { on: { message: { target: "slow", actions: add } } },
        slow: { after: { 50: "end" } },
        end: { type: "final" },
      },
      exit: emit({ type: "ignored" }),
      output: ({ context }) => context.total,
    });
    const [run, numbers] = [
      machine({ id: `n${++count}`, logic }),
      node((n) => (typeof n === "number" ? n : undefined)),
    ];
    return workflow(`w${++count}`).start(run).edge(run, numbers).build();
  }

  /** Adds a block to a graph, and gives its first and last executors. */
  function wire(graph, part) {
    if (!["then", "join", "switch", "loop", "each", "caught"].includes(part.kind)) return Array(2).fill(single(part));
    const [first, last] = [node((n) => n), node((n) => (Array.isArray(n) ? mix(...n) : n))];

    if (part.kind === "caught") {
      const [broken, mend] = [node((_, ctx) => ctx.step("s", fail)), node(({ message }) => mix(message, 3))];
      graph.edge(first, broken).edge(broken, mend, { on: "error" }).edge(mend, last);
    } else if (part.kind === "each") {
      const [spread, all] = [
        node((n) => [n, n + 1, n + 2]),
        forEach({ id: `n${++count}`, worker: asWorkflow(part.a), concurrency: part.concurrency }),
      ];
      graph.edge(first, spread).edge(spread, all).edge(all, last);
    } else if (part.kind === "loop") {
      const body = asWorkflow(part.a);
      const turn = node(async ([n, left], ctx) => [await ctx.call(body, n), left - 1], { uses: [body] });
      const begin = node((n) => [n, 2]);
      graph
        .edge(first, begin)
        .edge(begin, turn)
        .switch(turn, [{ when: ([, left]) => left > 0, to: turn }], last);
    } else {
      const [[aIn, aOut], [bIn, bOut]] = [wire(graph, part.a), wire(graph, part.b)];
      if (part.kind === "then") graph.edge(first, aIn).edge(aOut, bIn).edge(bOut, last);
      if (part.kind === "join") graph.fanOut(first, [aIn, bIn]).join([aOut, bOut], last);
      if (part.kind === "switch")
        graph.switch(first, [{ when: (n) => n % 2, to: aIn }], bIn).join([aOut, bOut], last, { partial: true });
    }
    return [first, last];
  }

  return asWorkflow(block, { schedule });
}
