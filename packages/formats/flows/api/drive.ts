import { type Fields, hasEnded, ignoring, isPlain, setField, storage, type Workflow } from "#core";
import { type Host, stagedEdits, statusIfAny, type Troupe, workOnlyFor } from "#host";
import type { TokenEvent } from "#models";
import type { Run, RunEvent } from "#runtime";
import { type Kept, MEMORY_WRITTEN, namesMemory, restore } from "../read/format.ts";
import { type FlowEvent, NODE_KINDS, QUESTION_KINDS } from "./events.ts";
import type { FlowResult } from "./flow-run.ts";
import type { FlowSource, RunFlowOptions } from "./options.ts";
import { runOptionsOf, withTroupe, workflowOf } from "./setup.ts";
import type { Steering } from "./steering.ts";

interface Request {
  host: Host;
  id: string;
  flow: FlowSource;
  options: RunFlowOptions;
  steering: Steering;
  publish(event: FlowEvent): void;
}

/** Turns a run's history into a flow's events, and does what they ask of the caller. */
class Follower {
  /** Rejects if one of the caller's functions throws. */
  readonly failure: Promise<never>;
  #fail!: (error: unknown) => void;
  /** By executor: each waits here for its question's id. */
  readonly #announced = new Map<string | undefined, RunEvent>();
  #hidesPause = false;

  constructor(
    private readonly request: Request,
    private readonly troupe: Troupe,
    private readonly run: Run,
    private readonly hold: { at: string; isNew: boolean },
  ) {
    this.failure = new Promise((_, reject) => (this.#fail = reject));
  }

  #publish(kind: string, { at }: RunEvent, fields: object = {}): FlowEvent {
    const event = { kind, execution_id: this.run.id, at: new Date(at).toISOString(), ...fields } as FlowEvent;
    this.request.publish(event);
    return event;
  }

  async follow(): Promise<void> {
    for await (const event of this.run.events()) {
      const [type, what = ""] = event.type.split(".");
      if (type === "run") await this.#onRun(what, event);
      else if (type === "custom" && isPlain(event.data)) await this.#onCustom(event, event.data);
      else if (event.type === "question.asked") this.#onQuestion(event);
      else if (type === "live" && event.name === "token") this.request.options.onToken?.(event.data as TokenEvent);
    }
  }

  async #onRun(what: string, event: RunEvent): Promise<void> {
    const { steering } = this.request;
    const isHold = what === "paused" && event.executor === this.hold.at;
    if (isHold) this.#hidesPause = steering.early !== "pause";
    if (isHold && this.hold.isNew) steering.take(this.run).catch(this.#fail);
    if (what === "started" || ((what === "paused" || what === "resumed") && !this.#hidesPause))
      this.#publish(what, event);
    else if (what === "resumed") this.#hidesPause = false;
    else if (hasEnded(what)) this.#publish("done", event, { status: what });
  }

  async #onCustom(event: RunEvent, { large, ...fields }: Fields): Promise<void> {
    const { name = "" } = event;
    const valueOf = (kept: unknown) => restore(this.troupe.service(storage), kept as Kept);
    const { memory } = this.request.options;
    if (QUESTION_KINDS.includes(name)) this.#announced.set(event.executor, event);
    else if (NODE_KINDS.includes(name))
      this.#publish(name, event, large ? { ...fields, output: await valueOf(large) } : fields);
    else if (name === MEMORY_WRITTEN && typeof memory === "object") {
      const [key, value] = [String(fields.key), await valueOf(fields.kept)];
      if (memory instanceof Map) memory.set(key, value);
      else setField(memory, key, value);
    }
  }

  #onQuestion({ executor, questionId = "" }: RunEvent): void {
    const announcement = this.#announced.get(executor);
    if (!announcement?.name) return;
    this.#announced.delete(executor);
    const event = this.#publish(announcement.name, announcement, {
      ...(announcement.data as Fields),
      question_id: questionId,
    });
    this.#judge(event, questionId).catch(this.#fail);
  }

  async #judge(event: FlowEvent, questionId: string): Promise<void> {
    const { options, steering } = this.request;
    const judge = (event.kind === "awaiting_confirmation" ? options.confirm : options.review) ?? false;
    const isOpen = async () => (await this.run.status({ all: true })).questions.some(({ id }) => id === questionId);
    if (judge === true || (!this.hold.isNew && !(await isOpen()))) return;
    const verdict = judge && (await judge(event as never));
    await steering
      .answer(questionId, verdict === true)
      .catch(ignoring("ALREADY_ANSWERED", "RUN_ENDED", "UNKNOWN_QUESTION"));
  }
}

async function driveOn(troupe: Troupe, workflow: Workflow<unknown>, request: Request): Promise<FlowResult> {
  const { id, options, steering } = request;
  const { input, params, budget } = options;
  const isNew = !(await statusIfAny(troupe.run(id)));
  // It is held before its first node, so that no node on any machine can outrun the caller's first command.
  const at = workflow.shape.start;
  const run = await troupe.start(workflow, input, {
    id,
    params,
    budget,
    options: runOptionsOf(options),
    breakAt: [at],
  });
  workOnlyFor(troupe, run.id);
  if (options.nats !== undefined) await troupe.host(workflow);
  if (!isNew) await steering.take(run);

  const follower = new Follower(request, troupe, run, { at, isNew });
  await Promise.race([follower.follow(), follower.failure]).catch(async (error: unknown) => {
    // Nobody is left to judge what it would do next. If the store is what failed, the run stays as it is.
    await run.cancel().catch(() => undefined);
    throw error;
  });
  const edits = options.stage ? { edits: await stagedEdits(troupe, id) } : {};
  return { succeeded: 0, failed: 0, skipped: 0, ...(await run.result()), execution_id: id, ...edits };
}

export async function drive(request: Request): Promise<FlowResult> {
  const { flow, options } = request;
  const workflow = await workflowOf(request.host, flow, options);
  const remembers = options.memory === undefined ? namesMemory(workflow) : typeof options.memory === "string";
  return withTroupe(request.host, options, remembers || options.stage === true, (troupe) =>
    driveOn(troupe, workflow, request),
  );
}
