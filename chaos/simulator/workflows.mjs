// The code that the simulated processes run. workloads.mjs has each workflow's inputs and expected output.
import { defineActorWorkflows, defineLedger, defineReviewer } from "./actor-workflows.mjs";
import { defineBoardWorkflows } from "./board-workflows.mjs";
import { defineErasable } from "./erasing.mjs";
import { current } from "./scheduler.mjs";
import { effect, paddingOf, RETRY, timedSleep } from "./witness.mjs";

/** The signal after which a run takes no more. */
export const LAST_NOTE = "end";
const LIMIT = 2;

function defineStepWorkflows({ executor, workflow, forEach }) {
  const pure = (id) => executor({ id, pure: true, execute: (job) => ({ ...job, amount: job.amount + 1 }) });
  const [first, second, third] = ["first", "second", "third"].map(pure);
  const work = executor({
    id: "work",
    retry: RETRY,
    async execute({ tag, amount, failures, size, padding }, ctx) {
      await effect(ctx, "reserve", { tag, failures, retry: RETRY });
      await effect(ctx, "fetch", { size });
      await effect(ctx, "confirm", { tag, failures });
      return { amount, padding };
    },
  });

  const charge = executor({
    id: "charge",
    execute: async (job, ctx) => (await effect(ctx, "charge", job.charge), job),
  });
  const ship = executor({ id: "ship", execute: async (job, ctx) => (await effect(ctx, "ship", job.ship), job.amount) });
  const fulfil = workflow("fulfil").start(charge).edge(charge, ship).build();
  const caller = executor({
    id: "caller",
    retry: RETRY,
    uses: [fulfil],
    execute: ({ tag, amount, failures, size }, ctx) =>
      ctx.call(fulfil, { amount, charge: { size }, ship: { tag, failures } }),
  });

  const split = executor({ id: "split", execute: ({ items }) => items });
  const square = executor({
    id: "square",
    concurrency: LIMIT,
    async execute(item, ctx) {
      await current.cluster.witness.limited(LIMIT, ctx.signal, () => effect(ctx, `square-${item}`));
      ctx.shared.add("sum", item);
      return item * item;
    },
  });
  const squares = forEach({ id: "squares", worker: square, concurrency: 3 });
  // It is in no graph, so it runs beside its caller.
  const guest = executor({ id: "guest", execute: async (items, ctx) => (await effect(ctx, "guest"), items.length) });
  const count = executor({
    id: "count",
    execute(items, ctx) {
      ctx.shared.append("counted", "once");
      return ctx.call(guest, items);
    },
  });
  const gather = executor({
    id: "gather",
    execute: async (parts, ctx) => [...parts, await ctx.shared.get("sum"), await ctx.shared.get("counted")],
  });
  const fan = (name, schedule) =>
    workflow(name, { schedule }).start(split).fanOut(split, [squares, count]).join([squares, count], gather).build();

  const doomed = executor({
    id: "doomed",
    async execute({ tag }, ctx) {
      await effect(ctx, "prepare");
      await effect(ctx, "dial", { tag, failures: Infinity }).catch((cause) => {
        throw new Error("it gave up", { cause });
      });
    },
  });

  // Nothing tries its steps again but a retry of the run. The failure of one branch cancels the other's step.
  const tryOnce = executor({
    id: "try-once",
    concurrency: { count: 1, key: ({ item }) => String(item % 2) },
    async execute({ tag, item, failures }, ctx) {
      await effect(ctx, `look-${item}`, { mayBeCancelled: true });
      ctx.shared.add("looked", 1);
      await ctx.sleep(1);
      await effect(ctx, `try-${item}`, { tag, failures, mayBeCancelled: true });
      return item;
    },
  });
  const tryAll = executor({
    id: "try-all",
    uses: [tryOnce],
    async execute({ tag, failures }, ctx) {
      ctx.tag({ stage: "trying" });
      const tries = [1, 2, 3].map((item) => ({ tag, item, failures: item === 2 ? failures : 0 }));
      return [await ctx.callEach(tryOnce, tries), await ctx.shared.get("looked")];
    },
  });

  return [
    workflow("mended").start(tryAll).build(),
    workflow("steps").start(first).edge(first, second).edge(second, third).edge(third, work).build(),
    workflow("child").start(caller).build(),
    fan("fan", "eager"),
    fan("rounds", "supersteps"),
    workflow("doomed").start(doomed).build(),
  ];
}

function defineWaitingWorkflows({ executor, workflow }) {
  const alone = (id, execute) => workflow(id).start(executor({ id, execute })).build();

  /** Lists the signals that `take` gives, up to the last. It is told how often it has given none. */
  const collecting = (id, take) =>
    alone(id, async ({ ms }, ctx) => {
      const notes = [];
      for (let misses = 0; !notes.includes(LAST_NOTE);) {
        const taken = (await take(ctx, ms, misses)).filter(Boolean);
        if (taken.length === 0) await effect(ctx, `remind-${++misses}`);
        notes.push(...taken.map(({ tag }) => tag));
      }
      return notes.slice(0, notes.indexOf(LAST_NOTE));
    });
  const unlessTimeout = (error) => (error.code === "TIMEOUT" ? undefined : Promise.reject(error));

  // Each race is in a handler of its own, so a signal that the loser has taken must reach the next handler.
  const poll = executor({
    id: "poll",
    async execute({ ms, misses = 0, notes = [] }, ctx) {
      const note = await (misses < 3 ? Promise.race([ctx.sleep(ms), ctx.receive("note")]) : ctx.receive("note"));
      await effect(ctx, `poll-${misses + notes.length}`);
      if (note?.tag === LAST_NOTE) return notes;
      return note ? { ms, misses, notes: [...notes, note.tag] } : { ms, misses: misses + 1, notes };
    },
  });

  const bell = executor({
    id: "bell",
    state: () => ({ rings: 0, job: undefined }),
    async execute(job, ctx) {
      await timedSleep(ctx, "before", job.ms);
      await effect(ctx, "between");
      await timedSleep(ctx, "after", job.ms);
      ctx.state.job = job;
      ctx.setAlarm(ctx.now() + job.ms);
    },
    alarm(ctx) {
      if (++ctx.state.rings === ctx.state.job.rounds) return ctx.state.rings;
      ctx.setAlarm(ctx.now() + ctx.state.job.ms);
    },
  });

  return [
    alone("approval", async (_, ctx) => {
      const first = await ctx.ask("first?");
      await effect(ctx, "between");
      return { q1: first.tag, q2: (await ctx.ask("second?")).tag };
    }),
    collecting("mailbox", async (ctx, ms, misses) => [
      await ctx.receive("note", misses < 2 ? { timeoutMs: ms } : {}).catch(unlessTimeout),
    ]),
    collecting("reminder", async (ctx, ms, misses) => [
      await (misses < 3 ? Promise.race([ctx.receive("note"), ctx.sleep(ms)]) : ctx.receive("note")),
    ]),
    collecting("pairs", (ctx) => Promise.all([ctx.receive("note"), ctx.receive("note")])),
    workflow("polling")
      .start(poll)
      .edge(poll, poll, { when: (job) => !Array.isArray(job) })
      .build({ output: poll }),
    workflow("alarm").start(bell).build(),
  ];
}

function defineLoops({ executor, workflow }, version) {
  const loop = (name, options, body) =>
    workflow(name, options)
      .start(body)
      .edge(body, body, { when: (job) => typeof job === "object" })
      .build({ output: body });

  const tick = executor({
    id: "tick",
    state: () => ({ ticks: 0, kept: paddingOf("small") }),
    async execute(job, ctx) {
      const round = ++ctx.state.ticks;
      await effect(ctx, `tick-${round}`, { size: round % 6 === 0 && job.size === "large" ? "large" : "bulky" });
      if (round === 2) ctx.state.kept = paddingOf(job.size);
      if (round % 4 === 0) await ctx.sleep(job.ms);
      return round < job.rounds ? job : round + ctx.state.kept.length;
    },
  });

  // Version 2 counts in cents, so the total is right only if the state was migrated once.
  const unit = version === 1 ? 1 : 100;
  const till = executor({
    id: "till",
    state: () => ({ total: 0 }),
    async execute(job, ctx) {
      await timedSleep(ctx, `round-${job.rounds}`, job.ms);
      ctx.state.total += unit;
      return job.rounds > 1 ? { ...job, rounds: job.rounds - 1 } : ctx.state.total / unit;
    },
  });
  const migrate = ({ states }) => void (states.till && (states.till.total *= unit));

  return [loop("endless", { endless: true }, tick), loop("order", { version, ...(version > 1 && { migrate }) }, till)];
}

/** One release of the application. */
export function defineCode(kernel, version) {
  const ledger = defineLedger(kernel, version);
  const reviewer = defineReviewer(kernel);
  const workflows = [
    ...defineStepWorkflows(kernel),
    ...defineWaitingWorkflows(kernel),
    ...defineLoops(kernel, version),
    ...defineBoardWorkflows(kernel),
    ...defineActorWorkflows(kernel, ledger, reviewer),
  ];
  return {
    version,
    ledger,
    reviewer,
    erasable: defineErasable(kernel),
    workflows: Object.fromEntries(workflows.map((each) => [each.name, each])),
  };
}
