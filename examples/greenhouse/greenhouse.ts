import { adc, agent, type Context, executor, type Failure, gpioOut, workflow } from "troupe";
import { z } from "zod";

interface Reading {
  number: number;
  at: number;
  /** A capacitive probe reads higher as the soil dries. */
  millivolts: number;
}

interface Decision {
  reading: Reading;
  water: boolean;
  by: "agent" | "local rule";
}

const DRY_MILLIVOLTS = 2000;
const LOGBOOK_LENGTH = 10_000;
const IN_THE_CLOUD = { labels: { site: "cloud" } };

// A resident run has no params, so each shed has its own settings among its labels.
const setting = (ctx: Context, name: string) => ctx.params[name] ?? ctx.node.labels[name];
const everyMs = (ctx: Context) => Number(setting(ctx, "everyMs") ?? 60_000);
const patienceMs = (ctx: Context) => Number(setting(ctx, "patienceMs") ?? everyMs(ctx) / 2);

// In the shed.

const probe = adc({ id: "probe", device: "adc", channel: 0 });
const valve = gpioOut({ id: "valve", device: "header", line: 17, safe: false, restart: "safe" });

async function measure(ctx: Context<unknown, { count: number }>): Promise<Reading | undefined> {
  ctx.setAlarm(ctx.now() + everyMs(ctx));
  try {
    const millivolts = await ctx.call(probe, undefined);
    return { number: ++ctx.state.count, at: ctx.now(), millivolts };
  } catch (error) {
    ctx.log.warn({ err: error }, "No reading. The valve closes when its hold lapses.");
  }
}

const sense = executor({
  id: "sense",
  uses: [probe],
  state: () => ({ count: 0 }),
  execute: (_: unknown, ctx) => measure(ctx),
  alarm: measure,
});

const localRule = executor({
  id: "local-rule",
  execute: ({ message: reading }: Failure<Reading>): Decision => ({
    reading,
    water: reading.millivolts > DRY_MILLIVOLTS,
    by: "local rule",
  }),
});

const steer = executor({
  id: "steer",
  state: () => ({ newest: 0 }),
  execute({ reading, water, by }: Decision, ctx) {
    const ageMs = ctx.now() - reading.at;
    const lifeMs = 2 * (everyMs(ctx) + patienceMs(ctx));
    // A timeout can be overtaken by the next reading's answer, and a crash can leave a decision behind.
    if (reading.number < ctx.state.newest || ageMs >= lifeMs) return undefined;
    ctx.state.newest = reading.number;
    ctx.emit("decided", { ...reading, water, by });
    return { value: water, holdMs: lifeMs, expiresMs: lifeMs - ageMs };
  },
});

const complain = executor({
  id: "complain",
  execute: ({ error }: Failure, ctx) => ctx.log.error(`${error.executor}: ${error.message}`),
});

const done = executor({ id: "done", pure: true, execute: () => undefined });

// In the cloud.

const gardener = agent({
  id: "gardener",
  place: IN_THE_CLOUD,
  instructions: `You tend tomatoes. A soil probe reads 1200 mV when wet and ${DRY_MILLIVOLTS} mV when dry.
Given a reading, say whether to water now. Water early rather than late.`,
  prompt: ({ millivolts }: Reading) => `The probe reads ${Math.round(millivolts)} mV.`,
  output: z.object({ water: z.boolean() }),
});

const consult = executor({
  id: "consult",
  uses: [gardener],
  async execute(reading: Reading, ctx): Promise<Decision> {
    const { water } = await ctx.call(gardener, reading, { timeoutMs: patienceMs(ctx) });
    return { reading, water, by: "agent" };
  },
});

const logbook = executor({
  id: "logbook",
  place: IN_THE_CLOUD,
  key: () => "greenhouse",
  state: () => ({ readings: [] as Reading[] }),
  execute(reading: Reading, ctx) {
    if (ctx.state.readings.push(reading) > LOGBOOK_LENGTH) ctx.state.readings.shift();
  },
});

export default workflow("greenhouse", { resident: { device: "header" } })
  .start(sense)
  .fanOut(sense, [logbook, consult])
  .edge(consult, steer)
  .edge(consult, localRule, { on: "error" })
  .edge(localRule, steer)
  .edge(steer, valve)
  .edge(valve, done)
  .edge(valve, complain, { on: "error" })
  .edge(logbook, complain, { on: "error" })
  .build();
