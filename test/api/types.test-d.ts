// Checked by `npm run typecheck`: each expected error must occur, and no other.
import { type Context, executor, type Failure, forEach, machine, open, workflow } from "troupe";
import { expectTypeOf } from "vitest";
import { setup } from "xstate";
import { z } from "zod";

const length = executor({ id: "length", execute: (text: string) => text.length });
const double = executor({ id: "double", execute: async (n: number) => n * 2 });
const shout = executor({ id: "shout", execute: (text: string) => text.toUpperCase() });
const anything = executor({ id: "anything", execute: (value: unknown) => void value });
const maybe = executor({ id: "maybe", execute: (n: number) => (n > 0 ? n : undefined) });

workflow("w").start(length).edge(length, double).edge(double, maybe).edge(maybe, double).edge(maybe, anything);
// @ts-expect-error a number is no string
workflow("w").edge(length, shout);
// @ts-expect-error nor in a fan-out
workflow("w").fanOut(length, [double, shout]);
workflow("w").edge(length, double, { when: (n) => n.toFixed() === "1" });

const declared = executor({
  id: "declared",
  state: () => ({ seen: 0 }),
  execute(_: string, ctx: Context<number, { seen: number }>) {
    ctx.send(++ctx.state.seen);
    // @ts-expect-error it sends numbers
    ctx.send("one");
  },
});
workflow("w").edge(declared, double);
// @ts-expect-error what it sends is known
workflow("w").edge(declared, shout);

const checked = executor({
  id: "checked",
  input: z.object({ n: z.number() }),
  output: z.string(),
  state: () => ({ all: [] as number[] }),
  async execute({ n }, ctx) {
    ctx.state.all.push(n);
    ctx.send(n.toFixed());
    expectTypeOf(await ctx.step("s", async () => 1n)).toEqualTypeOf<bigint>();
    expectTypeOf(await ctx.call(length, "text")).toEqualTypeOf<number>();
    expectTypeOf(await ctx.ask("?", { schema: z.boolean() })).toEqualTypeOf<boolean>();
    // @ts-expect-error it takes a string
    await ctx.call(length, 1);
  },
});
workflow("w").edge(checked, shout);
// @ts-expect-error its output schema says string
workflow("w").edge(checked, double);

executor({
  id: "converted",
  state: () => new URLSearchParams(),
  snapshot: (query) => query.toString(),
  restore: (saved) => new URLSearchParams(saved),
  execute: (name: string, ctx) => ctx.state.get(name),
});

const pair = executor({ id: "pair", execute: ([n, text]: [number, string]) => text.repeat(n) });
const halfPair = executor({ id: "half", execute: ([n, text]: [number | undefined, string | undefined]) => n ?? text });
workflow("w").join([length, shout], pair).join([length, shout], halfPair, { partial: true });
// @ts-expect-error the order counts
workflow("w").join([shout, length], pair);
// @ts-expect-error a partial join may lack either
workflow("w").join([length, shout], pair, { partial: true });

const either = executor({ id: "either", execute: (n: number) => (n > 0 ? n : "none") });
workflow("w").edge(either, double, { when: (value): value is number => typeof value === "number" });
workflow("w").switch(either, [{ when: (value): value is number => value !== "none", to: double }], anything);
workflow("w").switch(length, [{ when: (n) => n > 1, to: double }], maybe);
// @ts-expect-error a plain condition narrows nothing
workflow("w").edge(either, double, { when: (value) => Boolean(value) });
// @ts-expect-error nor in a switch
workflow("w").switch(length, [{ when: (n) => n > 1, to: shout }], double);

const recover = executor({ id: "recover", execute: ({ error, message }: Failure<string>) => error.code + message });
workflow("w").edge(length, recover, { on: "error", when: ({ error }) => error.code === "TIMEOUT" });
// @ts-expect-error an error edge carries a failure
workflow("w").edge(length, double, { on: "error" });

const child = workflow("child").start(length).edge(length, double).build({ output: double });
const each = forEach({ id: "each", worker: child });
const sum = executor({ id: "sum", execute: (all: number[]) => all.length });
workflow("w").edge(shout, child).edge(child, double).edge(each, sum);
workflow("w").edge(forEach({ id: "finish", worker: child, onError: "finish" }), sum);
const collected = forEach({ id: "collect", worker: child, onError: "collect" });
workflow("w").edge(collected, executor({ id: "read", execute: (all: PromiseSettledResult<number>[]) => all.length }));
// @ts-expect-error collected results are not the values themselves
workflow("w").edge(collected, sum);
// @ts-expect-error a child workflow has its types
workflow("w").edge(child, shout);

const logic = setup({ types: { events: {} as { type: "go" }, emitted: {} as { type: "went" } } }).createMachine({});
const door = machine({ id: "door", logic });
workflow("w")
  .edge(executor({ id: "go", execute: () => ({ type: "go" as const }) }), door)
  .edge(door, executor({ id: "went", execute: (event: { type: "went" }) => event.type }));
// @ts-expect-error a typed machine takes its events
workflow("w").edge(length, door);

const troupe = await open();
expectTypeOf(await (await troupe.start(child, "text")).output()).toEqualTypeOf<number>();
// @ts-expect-error the input is the start's
await troupe.start(child, 1);
