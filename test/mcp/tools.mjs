import { agent, executor, tool, workflow } from "troupe";
import { z } from "zod";

const alone = (id, options) =>
  workflow(id)
    .start(executor({ id: `${id}-first`, ...options }))
    .build();

export const add = alone("math.add", {
  input: z.object({ a: z.number(), b: z.number() }),
  execute: ({ a, b }) => ({ sum: a + b }),
});

export const echo = alone("echo", { input: z.string(), execute: (text) => text });

/** On stdio, what it prints must not come between the messages. */
export const noisy = alone("noisy", { execute: () => void process.stdout.write("noise") });

export const broken = alone("broken", {
  execute() {
    throw new Error("No luck.");
  },
});

/** Asks what it is given, and gives the answer back. */
export const ask = alone("ask", {
  input: z.object({ question: z.unknown(), schema: z.any().optional() }),
  execute: async ({ question, schema }, ctx) => ({ answer: await ctx.ask(question, { schema }) }),
});

/** Goes on until it gets the signal `go`. */
export const slow = alone("slow", {
  async execute(_, ctx) {
    await ctx.step("prepare", () => "private");
    return ctx.receive("go");
  },
});

export const refund = tool({
  name: "refund",
  input: z.object({ cents: z.number() }),
  approve: "Refund it?",
  run: ({ cents }) => `Refunded ${cents}.`,
});

export const clerk = agent({ id: "clerk", description: "Handles refunds.", model: "m", tools: [refund] });
