import { inspect, isDeepStrictEqual } from "node:util";
import {
  type ActorMemory,
  copyOf,
  type Definition,
  describeJoin,
  type GraphShape,
  ownAttempt,
  type Packed,
  type PatchLog,
  quote,
  replayPatches,
  unpack,
  type WaitRef,
  type Workflow,
  type Writes,
} from "#core";
import type { Environment } from "../environment.ts";
import { inflate } from "../store/large-values.ts";
import { graphAt } from "../worker/members.ts";
import { asExecutor } from "../worker/proxy.ts";
import { type DryRun, type Request, runDry } from "./dry-run.ts";
import { type RecordedTurn, recordingOf } from "./recording.ts";

export interface Divergence {
  /** The event of the recorded run at which it shows. */
  seq: number;
  executor: string;
  path: string;
  step?: string;
  /** What differs, as a sentence. */
  message: string;
}

export interface ReplayReport {
  ok: boolean;
  /** How many messages were handled again. */
  replayed: number;
  /** The executors that were left out, since they act outside steps: machines, and others with `dispose`. */
  skipped: string[];
  /** The first. */
  divergence?: Divergence;
}

interface Finding {
  problem: string;
  key?: string;
  /** What the code now asks for in its place. */
  instead?: string;
}

/** A step inside a step has that one's key, and a slash, in front of its own. */
const NESTED = /#\d+\//;

const shown = (value: unknown) =>
  inspect(value, { depth: 4, breakLength: Infinity, maxStringLength: 200 }).slice(0, 400);

const differs = (what: string, now: unknown, before: unknown): Finding | undefined =>
  isDeepStrictEqual(now, before) ? undefined : { problem: `${what} ${shown(now)}; the recording has ${shown(before)}` };

const valueOf = (packed: Packed | undefined) => packed && unpack(packed);

/** A key is `kind:name#occurrence`. */
function describeKey(key: string): string {
  const [, kind = "", name = ""] = /^(\w+):(.*)#\d+$/s.exec(key) ?? [];
  const kinds: Record<string, string> = { call: "the call to", receive: "the signal", get: "the shared value" };
  return name ? `${kinds[kind] ?? "the step"} ${quote(name)}` : kind === "ask" ? "a question" : "a sleep";
}

function contentOf(request: Request): unknown {
  if (request.kind === "call" && request.prefix) return [request.prefix.key, unpack(request.prefix.operand)];
  if (request.kind === "call") return request.inputs.map(valueOf);
  return request.kind === "question" ? valueOf(request.question) : undefined;
}

function compareRequests({ actions }: RecordedTurn, { requests }: DryRun): Finding | undefined {
  const latest = new Map(
    actions.flatMap(({ action }) =>
      "key" in action && action.type !== "withdraw" ? [[action.key, action] as const] : [],
    ),
  );
  for (const [key, now] of requests) {
    const before = latest.get(key);
    if (before?.type === "step" && now.kind === "step" && before.input !== now.input) {
      return { key, problem: `gives ${describeKey(key)} another input than in the recording` };
    }
    const finding =
      before?.type === "wait" && differs(`gives ${describeKey(key)}`, contentOf(now), contentOf(before.request));
    if (finding) return { ...finding, key };
  }
  return undefined;
}

function effectsOf(list: Writes[], graph: GraphShape) {
  const joinName = (index: number) => graph.joins[index] && describeJoin(graph.joins[index]);
  const sends = list.flatMap(({ sends = [] }) => sends);
  return {
    sends: sends.map(({ value }) => valueOf(value)),
    receivers: sends.map(({ to = [], joins = [], output }) =>
      output ? "output" : [...to, ...joins.map(joinName)].sort(),
    ),
    shared: list.flatMap(({ shared = [] }) => shared.map(({ op, key, operand }) => [op, key, unpack(operand)])),
  };
}

function compareEnds(turn: RecordedTurn, { end, writes, requests }: DryRun, graph: GraphShape, saved: unknown) {
  const recorded = new Set(turn.actions.flatMap(({ action }) => ("key" in action ? action.key : [])));
  const fresh = [...requests.keys()].find((key) => !recorded.has(key));
  const now = fresh === undefined ? "" : `; it now asks for ${describeKey(fresh)}`;
  if (end?.type === "failed" && end.error.code === "REPLAY_DIVERGED") {
    const key = turn.dispatch.past?.completions.find(({ key }) => !NESTED.test(key) && !requests.has(key))?.key;
    return {
      key,
      instead: fresh,
      problem: key ? `no longer asks for ${describeKey(key)} where the recording does${now}` : end.error.message,
    };
  }
  if (!turn.end) return undefined;
  if (!end) return { key: fresh, problem: `goes on where the recording ends${now}` };
  if (end.type === "failed" || turn.end.type === "failed") {
    const outcome = (each: typeof end) => (each.type === "failed" ? `the error: ${each.error.message}` : "success");
    return differs("ends with", outcome(end), outcome(turn.end));
  }

  const earlier = turn.actions.flatMap(({ action }) => (action.type === "writes" ? action.writes : []));
  const [is, was] = [effectsOf(writes, graph), effectsOf([...earlier, turn.end.writes ?? {}], turn.graph)];
  const stateAfter = (patches: Packed | undefined) => replayPatches(patches ? [patches] : [], copyOf(saved, "state"));
  const samePatches = isDeepStrictEqual(valueOf(end.patches), valueOf(turn.end.patches));
  return (
    differs("returns", valueOf(end.result), valueOf(turn.end.result)) ??
    differs(
      "sends",
      ...([is, was].map(({ sends }) => (sends.length === 1 ? sends[0] : sends)) as [unknown, unknown]),
    ) ??
    differs("sends to", is.receivers, was.receivers) ??
    differs("writes to shared state", is.shared, was.shared) ??
    (samePatches ? undefined : differs("leaves the state", stateAfter(end.patches), stateAfter(turn.end.patches)))
  );
}

/** Each message is handled again from its recorded message and state, so one difference does not lead to others. */
class Replayer {
  readonly report: ReplayReport = { ok: true, replayed: 0, skipped: [] };
  readonly #guests = new Map<string, Definition>();
  readonly #states = new Map<PatchLog, { length: number; saved: unknown }>();

  constructor(
    private readonly env: Environment,
    private readonly workflow: Workflow,
  ) {}

  async #memoryFor({ state: { patches, length }, dispatch }: RecordedTurn): Promise<ActorMemory> {
    const known = this.#states.get(patches);
    const from = known && known.length <= length ? known : { length: 0, saved: undefined };
    const saved = replayPatches(await inflate(this.env.backend.blobs, patches.slice(from.length, length)), from.saved);
    this.#states.set(patches, { length, saved });
    return { version: dispatch.actor.version, saved };
  }

  async #check(stored: RecordedTurn): Promise<Finding | undefined> {
    const { code, guestOf, executor: id, task, called } = stored.dispatch;
    const attempt = ownAttempt(stored.dispatch);
    const guest = ({ task, key }: WaitRef) => this.#guests.get(`${task} ${key}`);
    const graph = graphAt(code.host ? guest(code.host) : this.workflow, code.path);
    const definition = guestOf ? guest(guestOf) : graph?.members.get(id);
    if (!definition || !graph) return code.host || guestOf ? undefined : { problem: "is no longer in the graph" };

    const executor = asExecutor(definition, stored.dispatch.outpost);
    if (executor.spec.dispose) return void (this.report.skipped = [...new Set([...this.report.skipped, id])]);
    const { dispatch, actions, end } = stored;
    const turn = { ...stored, ...(await inflate(this.env.backend.blobs, { dispatch, actions, end })) };
    const sender = { executor, graph, guest: guestOf !== undefined, called, attempt, message: turn.dispatch.message };
    const memory = await this.#memoryFor(turn);
    const dryRun = await runDry(this.env, this.workflow, sender, turn, memory);
    for (const [key, target] of dryRun.guests) this.#guests.set(`${task} ${key}`, target);
    this.report.replayed++;
    return compareRequests(turn, dryRun) ?? compareEnds(turn, dryRun, graph.shape, memory.saved);
  }

  async play(turn: RecordedTurn): Promise<void> {
    const { report } = this;
    if ((turn.actions[0]?.seq ?? turn.seq) >= (report.divergence?.seq ?? Infinity)) return;
    const finding = await this.#check(turn);
    if (!finding) return;
    const { key, instead, problem } = finding;
    const { seq } = turn.actions.findLast(({ action }) => "key" in action && action.key === key) ?? turn;
    const [step] = [key, instead].flatMap((each = "") => /^step:(.*)#\d+$/s.exec(each)?.[1] ?? []);
    const { path, dispatch } = turn;
    this.diverge({
      seq,
      executor: dispatch.executor,
      path,
      ...(step && { step }),
      message: `${quote(path)} ${problem}.`,
    });
  }

  diverge(divergence: Divergence): void {
    if (divergence.seq < (this.report.divergence?.seq ?? Infinity))
      Object.assign(this.report, { ok: false, divergence });
  }
}

export async function replay(env: Environment, id: string, workflow: Workflow): Promise<ReplayReport> {
  const { turns, shape } = await recordingOf(env.store, id);
  const replayer = new Replayer(env, workflow);
  const { start } = workflow.shape;
  if (start !== shape.start) {
    const message = `The graph starts at ${quote(start)}; the recording starts at ${quote(shape.start)}.`;
    replayer.diverge({ seq: 1, executor: start, path: start, message });
  }
  for (const turn of turns) await replayer.play(turn);
  return replayer.report;
}
