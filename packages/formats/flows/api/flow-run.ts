import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import type { StagedEdit, Verdicts } from "#actors/adapters";
import { checkName, checkOptions, quote, TroupeError } from "#core";
import { type Host, settleEdits } from "#host";
import type { RunResult } from "#runtime";
import type { FlowEvent, FlowEventKind } from "./events.ts";
import { type FlowSource, RUN_FLOW_OPTIONS, type RunFlowOptions } from "./options.ts";
import { Steering } from "./steering.ts";

export interface FlowResult extends RunResult {
  execution_id: string;
  succeeded: number;
  failed: number;
  skipped: number;
  /** With `stage`. */
  edits?: StagedEdit[];
}

const underWay = new Map<string, FlowRun>();

/** A flow on its way. Await it for its result, and iterate over it for its events. */
export class FlowRun implements PromiseLike<FlowResult>, AsyncIterable<FlowEvent> {
  readonly id: string;
  readonly #host: Host;
  readonly #options: RunFlowOptions;
  readonly #steering = new Steering();
  readonly #result: Promise<FlowResult>;
  readonly #events: FlowEvent[] = [];
  readonly #emitter = new EventEmitter();
  #onNews: (() => void)[] = [];
  #ended = false;

  constructor(host: Host, flow: FlowSource, options: RunFlowOptions) {
    checkOptions("runFlow()", options, { ...host.openOptions, ...RUN_FLOW_OPTIONS });
    const { id = randomUUID(), onEvent, signal } = options;
    checkName("A run's id", id);
    if (underWay.has(id)) throw new TroupeError("ID_CONFLICT", `The flow ${quote(id)} is under way already.`);
    this.id = id;
    this.#host = host;
    this.#options = options;
    underWay.set(id, this);
    if (onEvent) this.on("event", onEvent);
    const cancel = () => void this.cancel();
    if (signal?.aborted) cancel();
    signal?.addEventListener("abort", cancel);

    this.#result = import("./drive.ts")
      .then(({ drive }) =>
        drive({ host, id, flow, options, steering: this.#steering, publish: (event) => this.#publish(event) }),
      )
      .finally(() => {
        signal?.removeEventListener("abort", cancel);
        underWay.delete(id);
        this.#steering.close();
        this.#ended = true;
        this.#wake();
      });
    // A caller who only iterates gets the error there.
    this.#result.catch(() => undefined);
  }

  #wake(): void {
    for (const wake of this.#onNews.splice(0)) wake();
  }

  #publish(event: FlowEvent): void {
    this.#events.push(event);
    this.#wake();
    this.#emitter.emit("event", event);
    this.#emitter.emit(event.kind, event);
  }

  /** Calls `listener` with each later event of a kind, or with all for `"event"`. */
  on<Kind extends FlowEventKind>(kind: Kind | "event", listener: (event: FlowEvent<Kind>) => void): this {
    this.#emitter.on(kind, listener);
    return this;
  }

  once<Kind extends FlowEventKind>(kind: Kind | "event", listener: (event: FlowEvent<Kind>) => void): this {
    this.#emitter.once(kind, listener);
    return this;
  }

  off<Kind extends FlowEventKind>(kind: Kind | "event", listener: (event: FlowEvent<Kind>) => void): this {
    this.#emitter.off(kind, listener);
    return this;
  }

  /** All the events from the first, until `done`. */
  async *events(): AsyncGenerator<FlowEvent, void> {
    for (let next = 0; !this.#ended || next < this.#events.length;) {
      const event = this.#events[next];
      if (!event) await new Promise<void>((resolve) => this.#onNews.push(resolve));
      else yield (next++, event);
    }
    await this.#result;
  }

  [Symbol.asyncIterator](): AsyncGenerator<FlowEvent, void> {
    return this.events();
  }

  /** Rejects only if the flow could not be run. A run that failed has that `status`, and an `error`. */
  result(): Promise<FlowResult> {
    return this.#result;
  }

  readonly then: Promise<FlowResult>["then"] = (...handlers) => this.#result.then(...handlers);
  readonly catch: Promise<FlowResult>["catch"] = (handler) => this.#result.catch(handler);
  readonly finally: Promise<FlowResult>["finally"] = (handler) => this.#result.finally(handler);

  pause(): Promise<void> {
    return this.#steering.pause();
  }

  /** Ends a pause. It answers no question. */
  resume(): Promise<void> {
    return this.#steering.resume();
  }

  cancel(): Promise<void> {
    return this.#steering.cancel();
  }

  /** Gives the verdict on the event that has this `question_id`. */
  answer(questionId: string, verdict: boolean): Promise<void> {
    return this.#steering.answer(questionId, verdict);
  }

  /** Applies or rejects the staged edits, once the run has ended. */
  async settle(verdicts: Verdicts): Promise<StagedEdit[]> {
    await this.#result;
    const { withTroupe } = await import("./setup.ts");
    return withTroupe(this.#host, this.#options, true, (troupe) => settleEdits(troupe, this.id, verdicts));
  }
}

export const runFlow = (host: Host, flow: FlowSource, options: RunFlowOptions = {}): FlowRun =>
  new FlowRun(host, flow, options);

async function steer(id: string | undefined, action: "pause" | "resume" | "cancel"): Promise<boolean> {
  const runs = [...underWay.values()].filter((run) => id === undefined || run.id === id);
  await Promise.all(runs.map((run) => run[action]()));
  return runs.length > 0;
}

/** These steer the flow that `runFlow` has under way in this process with that id, or all; and say if there was any. */
export const pauseFlow = (id?: string): Promise<boolean> => steer(id, "pause");
export const resumeFlow = (id?: string): Promise<boolean> => steer(id, "resume");
export const cancelFlow = (id?: string): Promise<boolean> => steer(id, "cancel");
