import { adc, agent, type Context, executor, fromActor, gpioOut, machine, tool, workflow } from "troupe";
import { assertEvent, assign, emit, setup } from "xstate";
import { z } from "zod";

/** Each names its station. Levels are centimetres of water in the well. */
type Reading = { type: "reading"; station: string; level: number };
type Setpoint = { type: "setpoint"; station: string; level: number };
type Drain = { type: "drain"; station: string };
type Report = { type: "report"; station: string; level: number; setpoint: number; state: string };

const EMPTY = 20;
const LONGEST_RUN_MS = 60_000;
const IN_THE_CLOUD = { node: "cloud" };

// On each board.

const gauge = adc({ id: "gauge", device: "adc", channel: 0 });
const pump = gpioOut({ id: "pump", device: "header", line: 17, holdMs: LONGEST_RUN_MS, restart: "restore" });

async function measure(ctx: Context): Promise<Reading> {
  ctx.setAlarm(ctx.now() + 2000);
  const millivolts = await ctx.call(gauge, undefined);
  return { type: "reading", station: ctx.node.name, level: Math.round(millivolts / 10) };
}

const sense = executor({
  id: "sense",
  uses: [gauge],
  state: () => ({}),
  execute: (_: unknown, ctx) => measure(ctx),
  alarm: measure,
});

const control = machine({
  id: "control",
  key: (event) => event.station,
  place: (event) => ({ node: event.station }),
  logic: setup({
    types: {
      context: {} as { level: number; setpoint: number },
      events: {} as Reading | Setpoint | Drain,
      emitted: {} as Report,
    },
    actors: { pump: fromActor(pump) },
    guards: {
      high: ({ context }) => context.level > context.setpoint,
      low: ({ context }) => context.level <= context.setpoint - 30,
      empty: ({ context }) => context.level <= EMPTY,
    },
  }).createMachine({
    context: { level: 0, setpoint: 150 },
    initial: "idle",
    on: {
      reading: {
        actions: [
          assign({ level: ({ event }) => event.level }),
          emit(({ context, event, self }) => {
            const { value } = self.getSnapshot();
            const state = typeof value === "string" ? value : "running";
            return { type: "report", station: event.station, ...context, state };
          }),
        ],
      },
      setpoint: { actions: assign({ setpoint: ({ event }) => event.level }) },
      drain: ".running.draining",
    },
    states: {
      idle: { always: { guard: "high", target: "running" } },
      running: {
        invoke: { src: "pump", input: true, onError: "stopping" },
        after: { [LONGEST_RUN_MS]: "stopping" },
        always: { guard: "empty", target: "stopping" },
        initial: "lowering",
        states: { lowering: { always: { guard: "low", target: "#stopping" } }, draining: {} },
      },
      stopping: { id: "stopping", invoke: { src: "pump", input: false, onDone: "resting", onError: "resting" } },
      resting: { after: { 3000: "idle" } },
    },
  }),
});

const drain = executor({
  id: "drain",
  execute: (_: undefined, ctx) => ctx.call(control, { type: "drain", station: ctx.node.name }),
});

// In the cloud.

const change = executor({ id: "change", pure: true, execute: (setpoint: Setpoint) => setpoint });

/** A setpoint waits in the hub's outbox while its board is away, and gives way to a newer one. */
const deliver = workflow("deliver").start(change).edge(change, control, { keep: "latest" }).build();

export const twin = machine({
  id: "twin",
  key: (event) => event.station,
  place: IN_THE_CLOUD,
  logic: setup({
    types: { context: {} as { reported: Report | null; wanted: Setpoint | null }, events: {} as Report | Setpoint },
    actors: { deliver: fromActor(deliver) },
  }).createMachine({
    context: { reported: null, wanted: null },
    initial: "current",
    on: {
      report: { actions: assign({ reported: ({ event }) => event }) },
      setpoint: { target: ".behind", actions: assign({ wanted: ({ event }) => event }) },
    },
    states: {
      current: {},
      behind: {
        invoke: {
          src: "deliver",
          input({ event }) {
            assertEvent(event, "setpoint");
            return event;
          },
          onDone: "current",
        },
      },
    },
  }),
});

const setLevel = tool({
  name: "set_level",
  description: "Sets the level in centimetres above which one station pumps. An offline station gets it later.",
  input: z.object({ station: z.string(), level: z.number().min(60).max(250) }),
  ownSteps: true,
  uses: [twin],
  async run({ station, level }, ctx) {
    await ctx.call(twin, { type: "setpoint", station, level });
    return `${level} cm is on its way to ${station}.`;
  },
});

const drainRegion = tool({
  name: "drain_region",
  description: "Has every station of a region pump its well empty now. It says which of them it has reached.",
  input: z.object({ region: z.string() }),
  ownSteps: true,
  async run({ region }, ctx) {
    const results = await ctx.callAll(drain, undefined, { labels: { region } });
    const told = Object.entries(results).map(([station, result]) =>
      result.status === "fulfilled" ? `${station} is draining.` : `${station} was not reached: ${result.reason.code}.`,
    );
    return told.join(" ") || `There is no region called ${region}.`;
  },
});

const dispatcher = agent({
  id: "dispatcher",
  instructions: "You run a town's pump stations. Do what the operator asks, and say in one line what you did.",
  tools: [setLevel, drainRegion],
});

export const dispatch = workflow("dispatch", { home: IN_THE_CLOUD }).start(dispatcher).build();

export default workflow("station", { resident: { labels: { role: "pump" } } })
  .start(sense)
  .edge(sense, control, { keep: "latest" })
  .edge(control, twin, { keep: "latest" })
  .build();
