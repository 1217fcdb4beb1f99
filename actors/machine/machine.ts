import type { AnyActorLogic, AnyEventObject, EmittedFrom, EventFromLogic, OutputFrom, SnapshotFrom } from "xstate";
import {
  type ChartHooks,
  checkOptions,
  commitChart,
  type Context,
  type Executor,
  executor,
  EXECUTOR_OPTIONS,
  type ExecutorOptions,
  isObject,
  type OptionRules,
  quote,
  reviveError,
  TroupeError,
  type Version,
} from "#core";
import { type CallMessage, RunningMachine } from "./running-machine.ts";
import type { SavedMachine } from "./persistence.ts";
import { isMachine, shapeOf, targetsOf } from "./structure.ts";
import { type MachineState, upgrade, type Upgraded } from "./upgrade.ts";

/** `never` for what a machine leaves undeclared, so that it does not widen what it does declare. */
type Declared<T> = unknown extends T ? never : { type: string } extends T ? never : T;

type MachineOutput<Logic extends AnyActorLogic> = Declared<EmittedFrom<Logic>> | Declared<OutputFrom<Logic>>;

/** An untyped machine takes any message. */
type MachineInput<Logic extends AnyActorLogic> =
  { type: string } extends EventFromLogic<Logic> ? unknown : EventFromLogic<Logic>;

type StateOf<Logic extends AnyActorLogic> = MachineState<
  SnapshotFrom<Logic> extends { context: infer Data } ? Data : undefined
>;

export interface MachineOptions<Logic extends AnyActorLogic, In = MachineInput<Logic>> extends Pick<
  ExecutorOptions<In, unknown, unknown, unknown, unknown>,
  "id" | "key" | "tags" | "retainMs" | "place"
> {
  logic: Logic;
  /** A stored chart moves to a higher version, and never back. */
  version?: Version;
  /** Gives the state of a lower version as this one needs it, or changes it in place. */
  migrate?: (
    state: StateOf<Logic>,
    from: Version | undefined,
  ) => StateOf<Logic> | void | Promise<StateOf<Logic> | void>;
}

const { id, key, tags, retainMs, place, version, migrate } = EXECUTOR_OPTIONS;
const OPTIONS: OptionRules<MachineOptions<AnyActorLogic>> = {
  id,
  logic: "any",
  key,
  tags,
  retainMs,
  place,
  version,
  migrate,
};

interface Live {
  running?: RunningMachine;
  /** Taken at the end of a turn, in the same instant as what it emitted. */
  saved?: SavedMachine;
}

const hasFinished = ({ saved }: Live) => saved !== undefined && saved.status !== "active";

const toEvent = (message: unknown): AnyEventObject =>
  isObject(message) && "type" in message && typeof message.type === "string"
    ? (message as AnyEventObject)
    : { type: "message", message };

function beginTurn(running: RunningMachine, ctx: Context<unknown, Live>): void {
  running.startStoredChildren();
  if (running.nextTimerAt !== undefined) running.fireTimers(ctx.now());
}

/** Sends on what the machine has produced, and has it woken for its next timer or its children. */
function endTurn(running: RunningMachine, ctx: Context<unknown, Live>): unknown {
  const { status, error, output } = running.outcome;
  if (status === "error") throw error;
  const now = ctx.now();
  running.setClock(now);
  for (const event of running.emitted.splice(0)) ctx.send(event);
  ctx.setAlarm(running.working ? now : running.nextTimerAt);
  commitChart(ctx, { transitions: running.transitions.splice(0), calls: running.takeCalls() });
  ctx.state.saved = running.save();
  return output;
}

/**
 * Any XState machine as an executor. Messages arrive as events, and the first is also its `input`. What it emits is
 * sent on, and so is its final output.
 */
export function machine<Logic extends AnyActorLogic, In extends MachineInput<Logic> = MachineInput<Logic>>(
  options: MachineOptions<Logic, In>,
): Executor<In, MachineOutput<Logic>, StateOf<Logic>> {
  checkOptions("machine()", options, OPTIONS);
  const { logic, version, migrate, ...common } = options as unknown as MachineOptions<AnyActorLogic>;
  const { id } = common;
  if (!isObject(logic) || typeof logic.transition !== "function") {
    throw new TroupeError("INVALID_ARGUMENT", `The logic of ${quote(id)} must be an XState machine.`);
  }
  if (migrate && version === undefined) {
    throw new TroupeError("INVALID_ARGUMENT", `The machine ${quote(id)} has migrate, which needs a version.`);
  }
  const targets = targetsOf(logic);

  const chart: ChartHooks = {
    ...(isMachine(logic) && { shape: shapeOf(logic, version) }),
    accept: (stored) => upgrade({ id, logic, version, migrate }, stored),
    call({ target, input }: CallMessage, ctx) {
      const called = targets.find((each) => each.id === target);
      if (!called) throw new TroupeError("GRAPH_CHANGED", `The chart ${quote(id)} no longer calls ${quote(target)}.`);
      return ctx.call(called, input as never);
    },
    callEnded({ key, error }, output, context) {
      const ctx = context as Context<unknown, Live>;
      const { running } = ctx.state;
      if (!running || hasFinished(ctx.state)) return undefined;
      beginTurn(running, ctx);
      running.endCall(key, error ? { error: reviveError(error) } : { output });
      return endTurn(running, ctx);
    },
  };

  const spec: ExecutorOptions<unknown, unknown, unknown, Live, unknown> & { chart: ChartHooks } = {
    ...common,
    chart,
    ...(targets.length > 0 && { uses: targets }),
    // A keyed actor moves only to code that has `migrate`. The chart's own is called by `accept`.
    ...(common.key && version !== undefined && { version, migrate: () => undefined }),
    state: () => ({}),
    snapshot: ({ saved }) => saved,
    restore(accepted) {
      const { saved } = accepted as Upgraded;
      return hasFinished({ saved }) ? { saved } : { running: new RunningMachine(logic, version, accepted as Upgraded) };
    },
    dispose: ({ running }) => running?.stop(),

    execute(message, ctx) {
      if (hasFinished(ctx.state)) return ctx.emit("machine.ignored", message);
      const running = (ctx.state.running ??= new RunningMachine(logic, version, { input: message }));
      beginTurn(running, ctx);
      running.send(toEvent(message));
      return endTurn(running, ctx);
    },

    async alarm(ctx) {
      const { running } = ctx.state;
      if (!running || hasFinished(ctx.state)) return undefined;
      running.startStoredChildren();
      if (running.working) await Promise.race([running.changed(), ctx.needed(running.nextTimerAt)]);
      running.fireTimers(ctx.now());
      return endTurn(running, ctx);
    },
  };
  return executor(spec) as Executor<In, MachineOutput<Logic>, StateOf<Logic>>;
}
