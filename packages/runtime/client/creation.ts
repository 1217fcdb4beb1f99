import { isDeepStrictEqual } from "node:util";
import {
  ACTOR_PREFIX,
  advance,
  type Budget,
  budgetProblem,
  checkName,
  checkOptions,
  checkTags,
  numberThat,
  type Tags,
  conform,
  type Entry,
  type GraphShape,
  isDefinition,
  isPlain,
  listOf,
  type OptionRules,
  pack,
  type Params,
  quote,
  type RunState,
  type Started,
  storageKey,
  type Trial,
  TroupeError,
  unpack,
  type Workflow,
} from "#core";
import { addressed, newCommand } from "../cluster/commands.ts";
import { newRunId, randomId } from "../ids.ts";
import { setAside } from "../owner/intake.ts";
import { loadOrFree } from "../removal/finish.ts";
import { hasLargeValues, spill } from "../store/large-values.ts";
import { emptyCursor, needsCheckpoint } from "../store/run-store.ts";
import { graphChanged } from "./graph-changed.ts";
import type { Session } from "./session.ts";

export interface StartOptions<Options extends object = object> {
  /** Starting again with the same id and input attaches to that run. Default: a random one. */
  id?: string;
  /** The run's settings, which handlers read as `ctx.params`. */
  params?: Params;
  /** What built-in actors are told for this run. They read it as `ctx.options`. */
  options?: Options;
  /** The run fails with `BUDGET_EXCEEDED` once it has used more than this, such as `{ totalTokens, costUsd }`. */
  budget?: Budget;
  /** Where the run's code came from. It is stored for `run.source()`, and means nothing to the runtime. */
  source?: unknown;
  /** The run pauses each time that one of these executors is about to take a message. */
  breakAt?: readonly string[];
  /** Up to 16 pairs of texts, by which `runs` finds it. */
  tags?: Tags;
  /** Whose run it is. Tenants take turns at slots and limits. */
  tenant?: string;
  /** A higher one goes first. Default: 0. */
  priority?: number;
  /** Embedded, leaves the work to another process. */
  detach?: boolean;
}

export const START_OPTIONS: OptionRules<StartOptions> = {
  id: "string",
  params: "object",
  options: "object",
  budget: "object",
  source: "any",
  breakAt: listOf("string"),
  tags: "object",
  tenant: "string",
  priority: numberThat(Number.isSafeInteger, "a whole number"),
  detach: "boolean",
};

export function checkWorkflow(value: unknown): asserts value is Workflow {
  if (isDefinition(value) && value.kind === "workflow") return;
  throw new TroupeError(
    "INVALID_ARGUMENT",
    "Expected a built workflow: the result of workflow(name).start(...).build().",
  );
}

export function checkRunId(id: string): void {
  checkName("A run's id", id);
  if (id.startsWith(ACTOR_PREFIX))
    throw new TroupeError("INVALID_ARGUMENT", `Ids that begin with "${ACTOR_PREFIX}" belong to keyed actors.`);
}

export function packParams(params: object, what = "params"): Uint8Array {
  if (!isPlain(params)) throw new TroupeError("INVALID_ARGUMENT", `${what} must be a plain object.`);
  return pack(params, what);
}

const namesIn = ({ nodes }: GraphShape): string[] =>
  nodes.flatMap(({ id, graph }) => [id, ...(graph ? namesIn(graph) : [])]);

export function checkBreakpoints(shape: GraphShape, breakAt: readonly string[]): string[] {
  const names = [...new Set(namesIn(shape))];
  const stray = breakAt.find((name) => !names.includes(name));
  if (stray === undefined) return [...breakAt];
  const known = names.slice(0, 20).map(quote).join(", ");
  throw new TroupeError("INVALID_ARGUMENT", `There is no executor ${quote(stray)} to break at. There are: ${known}.`);
}

export function checkBudget(budget: Budget): Budget {
  const problem = budgetProblem(budget);
  if (problem) throw new TroupeError("INVALID_ARGUMENT", problem);
  return { ...budget };
}

/** What a start or a fork says of whose run it is. A fork adds to the tags that it has `inherited`. */
export function checkLabels({ tags = {}, tenant, priority }: StartOptions, inherited?: Tags) {
  if (tenant !== undefined) checkName("A tenant", tenant);
  const checked = checkTags(tags, inherited);
  return {
    ...(Object.keys(checked).length > 0 && { tags: checked }),
    ...(tenant !== undefined && { tenant }),
    ...(priority !== undefined && { priority }),
  };
}

async function conformToStart(workflow: Workflow, input: unknown): Promise<void> {
  const first = workflow.members.get(workflow.shape.start);
  if (first?.kind === "workflow") return conformToStart(first, input);
  if (first?.spec.input)
    await conform(first.spec.input, input, "INVALID_INPUT", `The input of ${quote(workflow.name)}`);
}

async function packStart(workflow: Workflow, input: unknown, start: StartOptions) {
  const { id, params = {}, options = {}, budget, source, breakAt } = start;
  checkWorkflow(workflow);
  if (id !== undefined) checkRunId(id);
  const values = {
    input: pack(input, "input"),
    params: packParams(params),
    ...(Object.values(options).some((option) => option !== undefined) && { options: packParams(options, "options") }),
    ...(budget && { budget: checkBudget(budget) }),
    ...(breakAt && { breakAt: checkBreakpoints(workflow.shape, breakAt) }),
    ...(source !== undefined && { source: pack(source, "source") }),
    ...checkLabels(start),
  };
  await conformToStart(workflow, unpack(values.input));
  return values;
}

/** Throws what `start` would throw for these arguments, without a store. */
export async function checkInput(workflow: Workflow, input: unknown, options: StartOptions = {}): Promise<void> {
  await packStart(workflow, input, options);
}

/** So many detached starts go straight to the queue, which an embedded node reads whole. */
const DETACHED_IN_QUEUE = 16;

/**
 * A node moves the starts that it has no room for to the backlog. One with a tenant or a priority goes there at once on
 * NATS, so that it need not wait until a node has sorted all the starts ahead of it.
 */
function joinsBacklog(session: Session, { tenant, priority, detach }: StartOptions): boolean {
  const isRanked = tenant !== undefined || Boolean(priority);
  if (session.env.backend.distributed) return isRanked;
  return detach === true && (isRanked || ++session.detachedStarts > DETACHED_IN_QUEUE);
}

/** Creates the run or attaches to it, and sees to it that a node will drive it. Gives its id. */
export async function startRun(
  session: Session,
  workflow: Workflow,
  input: unknown,
  options: StartOptions,
  trial?: Trial,
): Promise<string> {
  const { backend, store } = session.env;
  checkOptions("start()", options, session.env.startOptions ?? START_OPTIONS);
  const storable = options.options && session.env.storableOptions?.(options.options);
  const values = await packStart(workflow, input, storable ? { ...options, options: storable } : options);
  const { id = newRunId(), detach } = options;
  const run = storageKey(id);
  const worksHere = !backend.distributed && !detach;
  const take = async () => worksHere && session.take(workflow, run);

  if (worksHere) await session.env.prepare?.(workflow);

  // An existing run must be noticed before a large input is stored for it.
  const large = hasLargeValues(values);
  if (!large || !(await loadOrFree(session.env, id))) {
    if (workflow.recipe !== undefined) await session.env.recipes.keep(workflow);
    const stored = large ? await spill(backend.blobs, run, values) : values;
    const started: Started & Entry = {
      type: "started",
      id,
      seed: randomId(),
      shape: workflow.shape,
      ...stored,
      ...(trial && { trial }),
      at: backend.clock.now(),
    };
    const ownership = worksHere || backend.distributed ? session.node?.ownership : undefined;
    const isFull = ownership?.hasRoomFor(workflow, started) === false;
    const inBacklog = (worksHere && isFull) || joinsBacklog(session, options);
    // On NATS a ticket is queued first, which attaching to a run must not do.
    const isNew = async () =>
      !backend.distributed || options.id === undefined || (await backend.journal.end(run)) === 0;
    const begins = !isFull && !inBacklog && ownership?.canBegin(workflow) && (worksHere || (await isNew()));
    const begun = begins ? await ownership?.begin(workflow, started) : "missed";
    if (
      begun === "missed" ? await create(session, advance(undefined, started).state, [started], take, inBacklog) : begun
    ) {
      // What is left of an erased run of this id may have been swept up just after they were stored.
      if (large && options.id !== undefined) await spill(backend.blobs, run, values);
      return id;
    }
  }

  const state = await loadOrFree(session.env, id);
  if (!state) return startRun(session, workflow, input, options);
  const conflict = (what: string) => new TroupeError("ID_CONFLICT", `Run ${quote(id)} exists already, with ${what}.`);
  if (state.shape.name !== workflow.name) throw conflict(`the workflow ${quote(state.shape.name)}`);
  if (state.pruned) return id;
  if (!session.fits(workflow, state) && !state.ending) throw graphChanged(state, workflow);
  if (!isDeepStrictEqual(await store.valueOf(state.input), unpack(values.input))) throw conflict("another input");
  if (options.params && !isDeepStrictEqual(await store.valueOf(state.params), unpack(values.params))) {
    throw conflict("other params");
  }
  if (!state.ending) await take();
  // One that has parked since it started has its timer, and attaching to it should write nothing.
  if (state.counts.ready > 0 || state.parkedAt === 0) await ensureWoken(session, state);
  return id;
}

/** Writes a journal's first entries, which `state` has in it, and queues the command that becomes its first ticket. */
export async function create(
  session: Session,
  state: RunState,
  entries: Entry[],
  take: () => Promise<unknown>,
  inBacklog = false,
) {
  const { backend, store, recipes } = session.env;
  const run = storageKey(state.id);
  const cursor = Object.assign(emptyCursor(), { state });
  if (!(await store.tryAppendApplied(run, cursor, entries))) return false;
  if (needsCheckpoint(cursor) && entries.length > 1)
    await store.save(run, store.checkpointAt(cursor, store.snapshot(state)));
  if (state.ending) return true;
  await take();
  if (!inBacklog) session.node?.ownership.expect(run, cursor);
  const wake = () => backend.commands.post(addressed(state, newCommand({ type: "wake" })));
  await (inBacklog ? setAside(session.env, state) : wake()).catch((cause: unknown) => {
    if (!(cause instanceof TroupeError)) throw cause;
    // Its id may have been made here, and its caller has no other way to learn it.
    const advice = `Run ${quote(state.id)} is stored, but may not be queued: resume it or cancel it.`;
    throw Object.assign(new TroupeError(cause.code, `${cause.message} ${advice}`, { cause }), { runId: state.id });
  });
  if (state.shape.recipe) recipes.announce(state.signature);
  return true;
}

/** Mends a run whose creator died between its first entry and its first command. A fork or an import may be born asleep. */
export async function ensureWoken(session: Session, state: RunState): Promise<void> {
  const needsNoNode = state.counts.ready === 0 && state.parkedAt > 0 && state.deadlines.length === 0;
  if (state.ending || state.owner || needsNoNode) return;
  await session.env.backend.commands.post(addressed(state, newCommand({ type: "wake" })));
}
