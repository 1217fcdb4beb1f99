import {
  type Backend,
  type Budget,
  checkOptions,
  type Interceptor,
  listOf,
  oneOf,
  type OptionRules,
  type Params,
  type Provision,
  recordOf,
  runInline,
  TroupeError,
  type Workflow,
} from "#core";
import { MemoryStore } from "#embedded";
import { type Run, type RunEvent, type RunResult, Session, Troupe } from "#runtime";
import type { Host } from "../host.ts";
import { lazyLogger, type LogLevel } from "../logging.ts";
import { eventSinks } from "../models/settings.ts";
import { OPEN_OPTIONS } from "../open-options.ts";
import { DEFAULT_SLOTS } from "../open.ts";
import type { RunOptions, Settings } from "../settings.ts";
import { type Replacements, replacing } from "./replacements.ts";
import { VirtualClock } from "./virtual-clock.ts";

/** The node's commits are numbered from 1. A crash `before` one loses it; a crash `after` one comes before its effects. */
export interface CrashPoint {
  commit: number;
  when: "before" | "after";
}

export interface SimulationOptions extends Replacements, Settings {
  params?: Params;
  options?: RunOptions;
  budget?: Budget;
  services?: readonly Provision[];
  /** Where the node is killed and started again. A bare number crashes after that commit. */
  crashAt?: number | CrashPoint | readonly (number | CrashPoint)[];
  /** Answers each question as it is asked. */
  answer?: (question: unknown, id: string) => unknown;
  /** The virtual time at the start, in milliseconds since 1970. Default: the start of 2030. */
  now?: number;
  slots?: number;
  interceptors?: readonly Interceptor[];
  /** Default: `warn`. */
  logLevel?: LogLevel;
}

const CRASH_POINT: OptionRules<CrashPoint> = { commit: "number", when: oneOf(["before", "after"]) };

const optionsOf = (host: Host): OptionRules<SimulationOptions> => ({
  executors: recordOf("function"),
  steps: recordOf("function"),
  params: "object",
  options: host.runOptions,
  budget: "object",
  services: OPEN_OPTIONS.services,
  crashAt: ["number", CRASH_POINT, listOf(["number", CRASH_POINT])],
  answer: "function",
  now: "number",
  slots: "number",
  interceptors: OPEN_OPTIONS.interceptors,
  logLevel: "string",
  ...host.settings,
});

const RUN_ID = "test";
/** A service may be unable to close, as when it waits for a handler that hangs. */
const CLOSING_MS = 5000;

/** One run on the real kernel, with a store in memory and a virtual clock. It moves only while a method is awaited. */
export class Simulation<Out = unknown> {
  /** How many commits the node has tried so far, and how often it has crashed. */
  commits = 0;
  crashes = 0;

  readonly #clock: VirtualClock;
  readonly #store: MemoryStore;
  readonly #client: Session;
  readonly #run: Run<Out>;
  readonly #crashPoints: CrashPoint[];
  #node: { session: Session; ready: Promise<void> } | undefined;
  /** A killed process holds nothing, so what the last node held is let go before the next one starts. */
  #released: Promise<void> | undefined;
  readonly #started: Promise<unknown>;

  constructor(
    private readonly host: Host,
    private readonly workflow: Workflow<never, Out>,
    input: unknown,
    private readonly options: SimulationOptions,
  ) {
    checkOptions("simulate()", options, optionsOf(host));
    this.#clock = new VirtualClock(options.now ?? Date.UTC(2030, 0));
    this.#store = new MemoryStore(this.#clock);
    this.#crashPoints = [options.crashAt ?? []]
      .flat()
      .map((point) => (typeof point === "number" ? { commit: point, when: "after" } : point));
    this.#client = this.#sessionOn(this.#store.connect());
    const troupe = new Troupe(this.#client);
    this.#run = troupe.run(RUN_ID);
    const { params, budget } = options;
    this.#started = troupe.start(workflow, input as never, {
      id: RUN_ID,
      params,
      options: options.options,
      budget,
      detach: true,
    });
    // It is reported by the first method that is awaited.
    this.#started.catch(() => undefined);
  }

  #sessionOn(backend: Backend): Session {
    const { slots = DEFAULT_SLOTS, interceptors = [], logLevel = "warn", services = [] } = this.options;
    return new Session({
      backend,
      name: "test",
      ignoresPlaces: true,
      slots,
      // Every wait puts its handler away, so that each test also tests replay.
      lingerMs: 0,
      interceptors: [...eventSinks(this.options), ...interceptors, replacing(this.options)],
      runOnThread: runInline,
      provisions: [...this.host.services(this.options), ...services],
      logger: lazyLogger("test", logLevel),
    });
  }

  #boot(): { session: Session; ready: Promise<void> } {
    const backend = this.#store.connect();
    const crashes = (commit: number, when: CrashPoint["when"]) =>
      this.#node?.session === session &&
      this.#crashPoints.some((point) => point.commit === commit && point.when === when);

    const append: Backend["journal"]["append"] = async (...args) => {
      const commit = ++this.commits;
      if (crashes(commit, "before")) this.crash();
      const position = await backend.journal.append(...args);
      if (crashes(commit, "after")) this.crash();
      return position;
    };
    const session = this.#sessionOn({ ...backend, journal: { ...backend.journal, append } });
    return { session, ready: session.take(this.workflow) };
  }

  #shutDown(): void {
    const session = this.#node?.session;
    if (!session) return;
    this.#node = undefined;
    void session.env.backend.close();
    session.kill();
    this.#released = new Promise((resolve) => {
      const limit = setTimeout(resolve, CLOSING_MS);
      void session.env.services
        .close()
        .then(resolve)
        .finally(() => clearTimeout(limit));
    });
  }

  /** Kills the node, as SIGKILL would. A new one starts when the simulation is next awaited. */
  crash(): void {
    this.crashes++;
    this.#shutDown();
  }

  /** The virtual time. */
  get now(): number {
    return this.#clock.now();
  }

  /** Lets the node work until it has nothing left to do at the present time. */
  async #work(): Promise<void> {
    await this.#started;
    const since = performance.now();
    for (let turns = 0; ; turns++) {
      await this.#released;
      const node = (this.#node ??= this.#boot());
      await node.ready.catch(() => undefined);
      // Handlers may be doing real I/O, and then spinning would only take their processor.
      await new Promise((resolve) => (turns < 2000 ? setImmediate(resolve) : setTimeout(resolve, 1)));
      if (!this.#store.drained) this.#clock.fireOverdue(since);
      this.#clock.moveTo(this.now);
      if (this.#node === node && this.#store.drained) return;
    }
  }

  async #answerQuestions({ questions }: RunResult): Promise<boolean> {
    const { answer } = this.options;
    const [first] = questions;
    if (answer && first) await this.answer(first.id, await answer(first.question, first.id));
    return Boolean(answer && first);
  }

  /** Runs on, skipping time as far as `limit`, until `stop` accepts the result or nothing more can happen. */
  async #runUntil(limit: number, stop: (result: RunResult) => boolean): Promise<RunResult<Out>> {
    try {
      for (;;) {
        await this.#work();
        const result = await this.#run.status();
        if (await this.#answerQuestions(result)) continue;
        const next = this.#clock.nextAt;
        if (result.status !== "waiting" || stop(result) || next === undefined || next > limit) return result;
        this.#clock.moveTo(next);
      }
    } finally {
      // Nothing is left running between calls, so a test needs no cleaning up.
      this.#shutDown();
      await this.#released;
    }
  }

  /** Runs until the run ends, is paused, or waits only for answers and signals. Sleeps and retries take no time. */
  settled(): Promise<RunResult<Out>> {
    return this.#runUntil(
      Infinity,
      ({ waiting }) => waiting.length > 0 && waiting.every(({ kind }) => kind !== "timer"),
    );
  }

  /** Runs to the end, through timeouts too. Throws if the run waits for something that will never come. */
  async result(): Promise<RunResult<Out>> {
    const forever = ({ waiting }: RunResult) => waiting.length > 0 && waiting.every(({ until }) => until === undefined);
    const result = await this.#runUntil(Infinity, forever);
    if (result.status !== "waiting" && result.status !== "paused") return result;
    const awaited = result.waiting.map((wait) => `a ${wait.kind} in ${wait.path}`).join(" and ");
    throw new TroupeError("DEADLOCK", `The run cannot end: it is ${result.status}${awaited && ` for ${awaited}`}.`);
  }

  /** The last output, or the run's error. */
  async output(): Promise<Out> {
    await this.result();
    return this.#run.output();
  }

  /** Lets exactly this much virtual time pass. */
  async advance(ms: number): Promise<RunResult<Out>> {
    const until = this.now + ms;
    await this.#runUntil(until, () => false);
    this.#clock.moveTo(until);
    return this.#runUntil(until, () => false);
  }

  async answer(questionId: string, value: unknown): Promise<void> {
    await this.#started;
    await this.#run.answer(questionId, value);
  }

  async signal(name: string, value?: unknown, options?: { id?: string }): Promise<void> {
    await this.#started;
    await this.#run.signal(name, value, options);
  }

  async history(): Promise<RunEvent[]> {
    await this.#started;
    return this.#run.history();
  }
}
