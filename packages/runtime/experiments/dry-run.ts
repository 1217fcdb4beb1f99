import {
  type ActorMemory,
  type CallTarget,
  type Completed,
  type Definition,
  type Executor,
  type Failed,
  type Interceptor,
  type Past,
  runInline,
  shapeOfMember,
  type TurnHost,
  type Workflow,
  type Writes,
} from "#core";
import type { Environment } from "../environment.ts";
import { asMember } from "../worker/members.ts";
import { routeReport, type Sender } from "../worker/routing.ts";
import type { RecordedTurn } from "./recording.ts";

export type Request = Parameters<NonNullable<TurnHost["observe"]>>[1];

/** What a handler did when it was given a recorded past. */
export interface DryRun {
  /** Every step and wait that it asked for, by key. */
  requests: Map<string, Request>;
  /** The targets of its calls that are in no graph, by key. */
  guests: Map<string, Definition>;
  /** And those that are keyed. */
  actors: Map<string, Executor>;
  writes: Writes[];
  /** Absent if it came to wait for something that the recording does not have. */
  end?: Completed | Failed;
}

/** A handler that has asked for something new gets this long to end without it, as the loser of a race would let it. */
const GRACE_MS = 1000;

const NO_PAST: Past = {
  completions: [],
  waiting: [],
  nested: [],
  written: 0,
  earlierWrites: [],
  renewals: [],
  clock: [],
  emitted: 0,
};

/** Runs a handler with no step's function, and with nothing stored or sent. */
export function runDry(env: Environment, root: Workflow, sender: Sender, recorded: RecordedTurn, memory: ActorMemory) {
  const { past = NO_PAST } = recorded.dispatch;
  const lastReadings = recorded.end?.actions?.flatMap((action) => (action.type === "clock" ? action.time : [])) ?? [];
  const input = { ...recorded.dispatch, past: { ...past, written: 0, clock: [...past.clock, ...lastReadings] } };
  const dryRun: DryRun = { requests: new Map(), guests: new Map(), actors: new Map(), writes: [] };

  return new Promise<DryRun>((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    const finish = () => {
      clearTimeout(timer);
      turn.abort(new Error("The replay is over."));
      resolve(dryRun);
    };
    const finishSoon = () => (timer ??= setTimeout(finish, recorded.end ? GRACE_MS : 0));
    const withhold: Interceptor = { step: () => new Promise(() => finishSoon()) };

    const locate = (target: Definition, key: string): CallTarget => {
      const member = asMember(target, sender.graph, root);
      if (member) return member;
      dryRun.guests.set(key, target);
      return { in: "guest", shape: shapeOfMember(target) };
    };
    let routed = Promise.resolve();
    const turn = runInline(sender.executor, input, memory, {
      clock: env.backend.clock,
      identity: { ...env.traits, name: recorded.node ?? env.name },
      services: env.services,
      interceptors: [withhold],
      logger: () => env.logger().child({}, { level: "silent" }),
      locate,
      observe: (key, request) => dryRun.requests.set(key, request),
      observeActor: (key, target) => dryRun.actors.set(key, target),
      output(output) {
        if (output.type !== "progress" && output.type !== "completed" && output.type !== "failed") return;
        routed = routed.then(async () => {
          const report = await routeReport(sender, output);
          for (const action of report.actions ?? []) if (action.type === "writes") dryRun.writes.push(action.writes);
          if (report.type === "completed" && report.writes) dryRun.writes.push(report.writes);
          if (report.type !== "progress") return void ((dryRun.end = report), finish());
          if (report.blockedAt !== undefined || report.actions.some(({ type }) => type === "read")) finishSoon();
          turn.signal({ type: "stored" });
        });
      },
    });
  });
}
