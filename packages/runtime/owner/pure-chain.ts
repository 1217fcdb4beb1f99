import {
  andThen,
  type Completed,
  type Context,
  type Definition,
  describeError,
  type Eventual,
  type Executor,
  type Failed,
  pack,
  quote,
  reviveError,
  ROOT_SCOPE,
  runAsHandler,
  type Task,
  toEventual,
  unpack,
  withoutContext,
  type Workflow,
} from "#core";
import { LARGE_VALUE_BYTES } from "../store/large-values.ts";
import { HostedActor } from "../worker/hosted-actor.ts";
import { routeReport, type Sender } from "../worker/routing.ts";
import type { NodeParts, OwnedRun } from "./context.ts";
import type { ReadyTasks } from "./ready-tasks.ts";

type Ending = Completed | Failed;

/** Executors that looked like functions of their message alone, and then used their context or gave a large value. */
const unfit = new WeakSet<Executor>();

/** Whether there is nothing to it but a `pure` function that does not ask for a context. */
function isPlainFunction(definition: Definition | undefined): definition is Executor {
  if (definition?.kind !== "executor" || unfit.has(definition)) return false;
  const { pure, execute, state, key, cpu, input, output, retry, timeoutMs, place, concurrency, rate } = definition.spec;
  const extras = [state, key, cpu, input, output, retry, timeoutMs, place, concurrency, rate];
  return pure === true && execute.length < 2 && extras.every((extra) => extra === undefined);
}

/** An executor of the chain, with what each of its messages needs. */
interface Link extends Sender {
  actor: HostedActor;
  /** In case the function reaches it all the same, through a rest or a default parameter. */
  context: Context;
  what: string;
  route: (report: Ending) => Eventual<Ending>;
}

function linkTo(graph: Workflow, id: string): Link | false {
  const executor = graph.members.get(id);
  if (!isPlainFunction(executor)) return false;
  const refuse = (): never => {
    unfit.add(executor);
    throw new Error(`${quote(id)} starts again, with its context.`);
  };
  const traps = { get: refuse, set: refuse, has: refuse, ownKeys: refuse };
  const link: Link = {
    executor,
    graph,
    guest: false,
    called: false,
    attempt: 1,
    message: undefined,
    actor: HostedActor.stateless(executor),
    context: new Proxy({}, traps) as Context,
    what: `result of ${quote(id)}`,
    route: (report) => routeReport(link, report),
  };
  return link;
}

/**
 * Runs a chain of plain `pure` functions where the run's owner is, since handing one to a worker costs more than calling
 * it. They are safe to run again, so they need no lease: whatever does not fit is dropped, and handed out as usual.
 */
export class Sprint {
  /** While it is under way: resolves when it stops. */
  running: Promise<void> | undefined;
  readonly #links = new Map<string, Link | false>();
  #holdsSlot = false;
  #next: Task | undefined;

  constructor(
    private readonly node: NodeParts,
    private readonly run: OwnedRun,
    private readonly ready: ReadyTasks,
  ) {}

  /** Sees to a task that may run ahead of the store. */
  take(task: Task): void {
    if (this.running) this.#next = task;
    else if (this.#linkFor(task) && this.node.slots.tryTake()) this.running = withoutContext(() => this.#go(task));
    else this.ready.add(task.id);
  }

  #linkFor({ scope, node, caller, delivery, message }: Task): Link | false {
    const isPlain = scope === ROOT_SCOPE && !caller && !delivery && message?.expiresAt === undefined;
    if (!isPlain || !(message?.value instanceof Uint8Array)) return false;
    if (this.run.state.paused || !this.ready.isOpen) return false;
    return this.#links.get(node) ?? this.#learn(node);
  }

  #learn(id: string): Link | false {
    const { env, repertoire } = this.node;
    const graph = repertoire.codeFor(this.run.key, this.run.state.signature);
    const isIntercepted = env.interceptors.some((each) => each.handler !== undefined);
    const link = graph !== undefined && !isIntercepted && linkTo(graph, id);
    this.#links.set(id, link);
    return link;
  }

  async #go(first: Task): Promise<void> {
    const { run } = this;
    const { env, slots, dispatcher } = this.node;
    this.#holdsSlot = true;
    // The owner is in the middle of the report that made the task ready.
    await Promise.resolve();
    let task: Task | undefined = first;
    for (let link; task && this.#holdsSlot && (link = this.#linkFor(task)); task = this.#next) {
      this.#next = undefined;
      link.message = task.message?.value;
      const current = link;
      let report = andThen(
        runAsHandler(this, () => reportOf(current)),
        link.route,
      );
      const waits = report instanceof Promise;
      if (report instanceof Promise) report = await report;
      if (unfit.has(link.executor)) {
        this.#links.set(task.node, false);
        break;
      }
      if (run.state.tasks.has(task.id)) run.record({ at: run.now(), task: task.id, node: env.name, ...report }, true);
      // A function that waits for I/O never uses up a burst, and would keep the last slot for ever.
      if (dispatcher.mayGoOn() && !(waits && slots.full)) continue;
      this.giveSlot();
      await new Promise(setImmediate);
      this.#holdsSlot = slots.tryTake();
    }
    this.running = undefined;
    this.giveSlot();
    if (task) this.ready.add(task.id);
    if (run.state.paused) run.review();
  }

  blame(error: unknown): void {
    const about = { run: this.run.state.id, err: reviveError(describeError(error)) };
    this.node.env.logger().error(about, "A pure function left an error uncaught.");
  }

  /** Also when the run has ended or gone, since a function that never returns cannot be stopped. */
  giveSlot(): void {
    if (this.#holdsSlot) this.node.slots.give();
    this.#holdsSlot = false;
  }
}

const failed = (error: unknown): Failed => ({ type: "failed", error: describeError(error) });

function completed({ executor, what }: Link, returned: unknown): Ending {
  if (returned === undefined) return { type: "completed" };
  const value = pack(returned, what);
  if (value.length >= LARGE_VALUE_BYTES) unfit.add(executor);
  return { type: "completed", writes: { sends: [{ value }] } };
}

function reportOf(link: Link): Eventual<Ending> {
  let report!: Eventual<Ending>;
  link.actor.deliver(() => {
    try {
      const returned = toEventual(link.executor.spec.execute(link.message && unpack(link.message), link.context));
      report =
        returned instanceof Promise
          ? returned.then((late) => completed(link, late)).catch(failed)
          : completed(link, returned);
    } catch (error) {
      report = failed(error);
    }
  });
  return report;
}
