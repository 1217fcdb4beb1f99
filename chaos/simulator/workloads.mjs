// For each workflow of workflows.mjs: how to draw an input, and the output that it must give.
import { DESKS } from "./actor-workflows.mjs";
import { paddingOf, SIZES } from "./witness.mjs";

export const ACCOUNTS = ["ann", "bob"];
export const drawSize = (random) => random.pick(["small", "small", "small", "small", "bulky", "large"]);
/** A receiver's first few messages are enough to try each size. */
export const drawMessageSize = (random, messages) => (messages.all.length > 10 ? "small" : drawSize(random));
/** A run stays in memory for a short wait, and parks for a long one. */
const drawMs = (random) => random.pick([5, 100, 600, 1200, 2000]);

const job = (random) => ({ amount: random.between(1, 99), failures: random.between(0, 2), size: drawSize(random) });
const fan = {
  input: (random) => ({ items: [1, 2, 3, 4, 5].slice(0, random.between(1, 5)) }),
  output: ({ items }) => [items.map((item) => item ** 2), items.length, items.reduce((a, b) => a + b), ["once"]],
};
/** Its output lists the signals that it took, which the model checks against those that were sent. */
const collector = { takesSignals: true, input: (random) => ({ ms: drawMs(random) }) };

const withAccounts = {
  callsActors: true,
  input: (random) => ({ ...job(random), accounts: [random.pick(ACCOUNTS), random.pick(ACCOUNTS)] }),
};

export const WORKLOADS = Object.entries({
  steps: {
    input: (random) => ({ ...job(random), padding: paddingOf(drawSize(random)) }),
    output: ({ amount, padding }) => ({ amount: amount + 3, padding }),
  },
  child: { input: job, output: ({ amount }) => amount },
  fan,
  rounds: fan,
  doomed: { input: () => ({}), causes: ["it gave up", "dial failed", "the line is busy"] },
  mended: { isRetried: true, input: job, output: () => [[1, 2, 3], 3], causes: ["try-2 failed", "the line is busy"] },
  approval: { asks: true, input: () => ({}) },
  review: {
    asks: true,
    callsActors: true,
    asksThroughActor: true,
    input: (random) => ({ desk: random.pick(DESKS), isSlow: random.chance(0.5) }),
  },
  mailbox: collector,
  reminder: collector,
  pairs: collector,
  polling: { ...collector, takesLong: true },
  alarm: { input: (random) => ({ ms: drawMs(random), rounds: random.between(1, 2) }), output: ({ rounds }) => rounds },
  endless: {
    // It has 1 MiB of history after about ten rounds.
    trimsItself: true,
    input: (random) => ({ ms: random.pick([5, 300, 1100]), rounds: random.between(12, 14), size: drawSize(random) }),
    output: ({ rounds, size }) => rounds + SIZES[size],
  },
  order: {
    hasVersions: true,
    input: (random) => ({ ms: drawMs(random), rounds: random.between(2, 4) }),
    output: ({ rounds }) => rounds,
  },
  stations: {
    input: () => ({}),
    output: () => [
      [1, 3],
      [2, 4],
    ],
  },
  transfer: { ...withAccounts, output: () => ["debit", "credit", "fee"] },
  // Its messages are tagged before they are sent on, so a fork's or an import's could not be told from its own.
  edges: { ...withAccounts, tagsEarly: true, output: () => ["one", "two", "three"] },
  parcels: { ...withAccounts, output: () => [[0, 1], 6] },
}).map(([name, workload]) => ({ name, ...workload }));
