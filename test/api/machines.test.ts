import { machine } from "troupe";
import { describe, expect, test } from "vitest";
import { assign, createMachine, emit, fromCallback, fromPromise, fromTransition, sendTo, setup } from "xstate";
import { latch, line, never, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { eventsOf } from "../support/world.ts";

describe.each(BACKENDS)("a machine, %s", (backend) => {
  const feed = node("feed", async (types, ctx) => {
    for (const type of types) ctx.send({ type });
  });
  async function start(logic, input, first = feed) {
    const graph = line(first, machine({ id: "machine", logic }));
    return (await newStore(backend).node(graph)).start(graph, input);
  }
  const end = { type: "final" };

  test("takes messages as events, and sends what it emits and its output", async () => {
    const counter = createMachine({
      context: { count: 0 },
      initial: "counting",
      states: {
        counting: {
          on: {
            add: {
              actions: [
                assign({ count: ({ context }) => context.count + 1 }),
                emit(({ context }) => ({ type: "now", ...context })),
              ],
            },
            stop: "end",
          },
        },
        end,
      },
      output: ({ context }) => context.count,
    });
    const run = await start(counter, ["add", "add", "stop", "add"]);
    expect((await run.result()).outputs).toEqual([{ type: "now", count: 1 }, { type: "now", count: 2 }, 2]);
    expect(await eventsOf(run, "custom")).toMatchObject([{ name: "machine.ignored", data: { type: "add" } }]);
  });

  test("forgets the timer of a state that it leaves", async () => {
    const states = { armed: { after: { 3_600_000: "end" }, on: { disarm: "idle" } }, idle: {}, end };
    const run = await start(createMachine({ initial: "armed", states, output: "rang" }), ["arm", "disarm"]);
    expect(await run.result()).toMatchObject({ status: "done", outputs: [] });
  });

  test.each(["a message", "a timer"])("is interrupted by %s while a child works, which aborts it", async (cause) => {
    const [began, aborted] = [latch(), latch()];
    const src = fromPromise(({ signal }) => (signal.addEventListener("abort", aborted.open), began.open(), never()));
    const working = {
      invoke: { src },
      on: { stop: "end" },
      after: { [cause === "a timer" ? 1000 : 3_600_000]: "end" },
    };
    const controller = node("controller", async (_, ctx) => {
      ctx.send({ type: "go" });
      await ctx.sleep(0);
      if (cause === "a message") return ctx.step("wait", () => began.opened.then(() => ({ type: "stop" })));
    });
    const run = await start(
      createMachine({ initial: "working", states: { working, end }, output: "stopped" }),
      0,
      controller,
    );
    expect(await run.output()).toBe("stopped");
    await aborted.opened;
  });

  test("talks with callback and spawned children, and keeps a child's error", async () => {
    const actors = {
      echo: fromCallback(({ receive, sendBack }) => receive(() => void setImmediate(() => sendBack({ type: "pong" })))),
      tally: fromTransition((count) => count + 1, 0),
      broken: fromPromise(() => Promise.reject(new RangeError("too far"))),
    };
    const logic = setup({ actors }).createMachine({
      context: ({ spawn }) => ({ tally: spawn("tally") }),
      initial: "pinging",
      states: {
        pinging: {
          invoke: { id: "echo", src: "echo" },
          on: { ping: { actions: sendTo("echo", { type: "ping" }) }, pong: "trying" },
        },
        trying: {
          entry: sendTo(({ context }) => context.tally, { type: "count" }),
          invoke: {
            src: "broken",
            onError: { target: "resting", actions: assign({ error: ({ event }) => event.error }) },
          },
        },
        resting: { after: { 1500: "end" } },
        end,
      },
      output: ({ context: { error, tally } }) => [
        error instanceof RangeError,
        error.message,
        tally.getSnapshot().context,
      ],
    });
    expect(await (await start(logic, ["ping"])).output()).toEqual([true, "too far", 1]);
  });

  test("fails like any executor", async () => {
    const failing = createMachine({ on: { go: { actions: () => JSON.parse("{") } } });
    expect((await (await start(failing, ["go"])).result()).error).toMatchObject({
      name: "SyntaxError",
      executor: "machine",
    });
    const inline = createMachine({ context: ({ spawn }) => ({ child: spawn(fromPromise(never)) }) });
    expect((await (await start(inline, ["go"])).result()).error.code).toBe("UNSTORABLE_VALUE");
  });
});
