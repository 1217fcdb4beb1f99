import { inspect, isDeepStrictEqual } from "node:util";
import {
  type ActorMemory,
  copyOf,
  type Definition,
  describeJoin,
  ensure,
  type Executor,
  type GraphShape,
  ignoring,
  ownAttempt,
  type Packed,
  type PatchLog,
  quote,
  replayPatches,
  unpack,
  type WaitRef,
  type Workflow,
  workflowOfActor,
  type Writes,
} from "#core";
import type { Environment } from "../environment.ts";
import { inflate } from "../store/large-values.ts";
import { graphAt } from "../worker/members.ts";
import { asExecutor } from "../worker/proxy.ts";
import { type DryRun, type Request, runDry } from "./dry-run.ts";
import { type RecordedTurn, type Recording, recordingOf, type SentMessage } from "./recording.ts";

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
  /** False if there is a divergence, or if a keyed agent's turn was left out. */
  ok: boolean;
  /** How many messages were handled again. */
  replayed: number;
  /** The executors that were left out: those that act outside steps, and keyed ones whose history is not in the store. */
  skipped: string[];
  /** The first. */
  divergence?: Divergence;
}

interface Finding {
  problem: string;
  key?: string;
  /** What the code now asks for in its place. */
  instead?: string;
  /** Set if it lies in the keyed actor that this call went to. */
  within?: Divergence;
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

function compareEnds(
  turn: RecordedTurn,
  { end, writes, requests }: DryRun,
  graph: GraphShape,
  saved: unknown,
  withState: boolean,
) {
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
  const samePatches = !withState || isDeepStrictEqual(valueOf(end.patches), valueOf(turn.end.patches));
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
    private readonly recording: Recording,
    /** Those of the keyed actors that have been looked for, by their ids. */
    private readonly recordings = new Map<string, Promise<Recording | undefined>>(),
    /** Whether the code is that of an actor with `followsCaller`, such as an agent. */
    private readonly isFollower = false,
  ) {}

  skip(...ids: string[]): void {
    this.report.skipped = [...new Set([...this.report.skipped, ...ids])];
  }

  /** Replays what a keyed actor did for one of this run's calls. */
  async #checkActor(target: Executor, id: string, { actor, key, isAnswered }: SentMessage) {
    const read = () => recordingOf(this.env.store, actor).catch(ignoring("UNKNOWN_RUN")).catch(ignoring("RUN_PRUNED"));
    const recording = await ensure(this.recordings, actor, read);
    const turns = recording?.turns.filter(({ message }) => message === id) ?? [];
    const { followsCaller = false } = target.spec;
    if (!recording || turns.length === 0) {
      const hasNotBegun = !isAnswered && recording && !recording.isTrimmed;
      if (!hasNotBegun) this.skip(target.id);
      // Its work counts as the run's own, so without it nobody can say that the run would do the same.
      if (!hasNotBegun && followsCaller) this.report.ok = false;
      return undefined;
    }
    const inner = new Replayer(this.env, workflowOfActor(target), recording, this.recordings, followsCaller);
    for (const turn of turns) await inner.play(turn);
    const { ok, replayed, skipped, divergence: within } = inner.report;
    this.report.replayed += replayed;
    this.report.ok &&= ok;
    this.skip(...skipped);
    if (!within) return undefined;
    const problem = `calls ${quote(actor)}, where at event ${within.seq} ${within.message.replace(/\.$/, "")}`;
    return { key, within, problem } satisfies Finding;
  }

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

    const executor = asExecutor(definition, stored.dispatch);
    if (executor.spec.dispose) return void this.skip(id);
    const { dispatch, actions, end } = stored;
    const turn = { ...stored, ...(await inflate(this.env.backend.blobs, { dispatch, actions, end })) };
    const sender = { executor, graph, guest: guestOf !== undefined, called, attempt, message: turn.dispatch.message };
    const memory = await this.#memoryFor(turn);
    const dryRun = await runDry(this.env, this.workflow, sender, turn, memory);
    for (const [key, target] of dryRun.guests) this.#guests.set(`${task} ${key}`, target);
    this.report.replayed++;
    // Agents have since added ids and times to their state and their questions, so those are not compared.
    const stepsOnly = stored.isOfFormat1 && this.isFollower;
    const own = stepsOnly
      ? compareRequests({ ...turn, actions: turn.actions.filter(({ action }) => action.type === "step") }, dryRun)
      : compareRequests(turn, dryRun);
    if (own) return own;
    for (const [message, sent] of this.recording.sent.get(task) ?? []) {
      const target = dryRun.actors.get(sent.key);
      const finding = target && (await this.#checkActor(target, message, sent));
      if (finding) return finding;
    }
    return compareEnds(turn, dryRun, graph.shape, memory.saved, !stepsOnly);
  }

  async play(turn: RecordedTurn): Promise<void> {
    const { report } = this;
    if ((turn.actions[0]?.seq ?? turn.seq) >= (report.divergence?.seq ?? Infinity)) return;
    const finding = await this.#check(turn);
    if (!finding) return;
    const { key, instead, problem, within } = finding;
    const { seq } = turn.actions.findLast(({ action }) => "key" in action && action.key === key) ?? turn;
    const [step = within?.step] = [key, instead].flatMap((each = "") => /^step:(.*)#\d+$/s.exec(each)?.[1] ?? []);
    const { path, dispatch } = turn;
    this.diverge({
      seq,
      executor: within?.executor ?? dispatch.executor,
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

export async function replay(
  env: Environment,
  id: string,
  workflow: Workflow,
  isFollower: boolean,
): Promise<ReplayReport> {
  const recording = await recordingOf(env.store, id);
  const { turns, shape } = recording;
  const replayer = new Replayer(env, workflow, recording, new Map(), isFollower);
  if (recording.isTrimmed) replayer.skip(shape.start);
  const { start } = workflow.shape;
  if (start !== shape.start) {
    const message = `The graph starts at ${quote(start)}; the recording starts at ${quote(shape.start)}.`;
    replayer.diverge({ seq: 1, executor: start, path: start, message });
  }
  for (const turn of turns) await replayer.play(turn);
  return replayer.report;
}
