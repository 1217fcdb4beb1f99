import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { type ElicitResult, RELATED_TASK_META_KEY } from "@modelcontextprotocol/client";
import { type Call, type CallOptions, IDLE_MS, LOST, MAX_TIMER_MS, type Question, type Reply } from "./connection.ts";
import type { Link } from "./link.ts";
import { questionIn } from "./questions.ts";

interface Request {
  method: string;
  params: Record<string, unknown>;
  tool: string;
  taskId?: string;
}

interface OpenRequest extends Request {
  id: string;
  link: Link;
  controller: AbortController;
  outcome?: Reply | { error: unknown };
  /** Set while a step waits for it. Otherwise it is held, and waits for a person. */
  watcher?: { timer: NodeJS.Timeout; onProgress: CallOptions["onProgress"] };
  expiry?: NodeJS.Timeout;
}

interface OpenQuestion {
  id: string;
  question: Question;
  taskId: string | undefined;
  /** The requests that may have asked it. */
  askers: Set<OpenRequest>;
  answer: (result: ElicitResult) => void;
  fail: (error: Error) => void;
}

/** Over HTTP, a question arrives in the reply to its request, and so in that request's context. */
const sender = new AsyncLocalStorage<OpenRequest>();

/**
 * Before 2026, a server asks its questions in the middle of a request. A step cannot wait for a person, so the request is
 * held here while the run asks, and a later step takes it up.
 *
 * On stdio a question does not say which request it is for, and those of other runs share the process. So it is given
 * to a request only when all others that might have asked it have ended.
 */
export class OpenRequests {
  readonly #requests = new Map<string, OpenRequest>();
  readonly #questions = new Set<OpenQuestion>();
  /** Tools whose questions could not be told apart. Their calls take turns from then on. */
  readonly #takingTurns = new Set<string>();
  readonly #changes = new EventEmitter().setMaxListeners(0);

  listenTo(link: Link): void {
    link.client.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) => {
      const taskId = params._meta?.[RELATED_TASK_META_KEY]?.taskId;
      const askers = new Set(this.#possibleAskers(link, taskId));
      if (taskId === undefined && askers.size === 0) throw new Error("No call is under way.");
      return new Promise<ElicitResult>((answer, fail) => {
        const open = { id: randomUUID(), question: questionIn(params), taskId, askers, answer, fail };
        this.#questions.add(open);
        // The server has stopped waiting, so what its tool does next would ignore the answer.
        mcpReq.signal.addEventListener("abort", () => {
          if (this.#questions.delete(open)) for (const asker of askers) if (!asker.watcher) this.#drop(asker);
        });
        this.#changed();
      });
    });
  }

  #possibleAskers(link: Link, taskId: string | undefined): OpenRequest[] {
    const open = [...this.#requests.values()].filter((each) => each.link === link && !each.outcome);
    if (taskId !== undefined) return open.filter((each) => each.taskId === taskId);
    const known = link.endpoint.command === undefined ? sender.getStore() : undefined;
    if (known) return open.filter((each) => each === known);
    const running = open.filter(({ watcher }) => watcher);
    return running.length > 0 ? running : open;
  }

  /** When as many questions are open as requests that may have asked them, none will end, so all begin again. */
  #changed(): void {
    const unclear = [...this.#questions].filter(({ askers }) => askers.size > 1);
    const askers = new Set(unclear.flatMap((each) => [...each.askers]));
    if (unclear.length >= askers.size) {
      for (const asker of askers) {
        this.#takingTurns.add(asker.tool);
        asker.outcome = LOST;
        asker.controller.abort();
      }
      for (const each of unclear) this.#refuse(each);
    }
    this.#changes.emit("change");
  }

  /** Gives the request's result, or its first question. */
  async start(link: Link, request: Request, options: CallOptions): Promise<Reply> {
    const isTurnTaken = () =>
      [...this.#requests.values()].some(({ tool, watcher }) => watcher && this.#takingTurns.has(tool));
    while (this.#takingTurns.has(request.tool) && isTurnTaken()) await this.#nextChange(options.signal);

    const open: OpenRequest = { ...request, id: randomUUID(), link, controller: new AbortController() };
    this.#requests.set(open.id, open);
    for (const { taskId, askers } of this.#questions)
      if (taskId !== undefined && taskId === open.taskId && askers.size === 0) askers.add(open);
    const onprogress: CallOptions["onProgress"] = (progress) => {
      open.watcher?.onProgress(progress);
      // A request whose question waits for this one to end has not stalled either.
      const rivals = this.#questionsOf(open).flatMap(({ askers }) => [...askers]);
      for (const each of [open, ...rivals]) each.watcher?.timer.refresh();
    };
    // The time limit is kept by `wait`, since a person may take longer.
    const settings = { signal: open.controller.signal, timeout: MAX_TIMER_MS, onprogress };
    void sender
      .run(open, () => link.request(request.method, request.params, settings))
      .then(
        (result) => this.#end(open, { result }),
        (error: unknown) => this.#end(open, { error }),
      );
    return this.wait(open.id, options);
  }

  #questionsOf(open: OpenRequest): OpenQuestion[] {
    return [...this.#questions].filter(({ askers }) => askers.has(open));
  }

  #end(open: OpenRequest, outcome: OpenRequest["outcome"]): void {
    open.outcome ??= outcome;
    for (const each of this.#questionsOf(open))
      if (each.askers.delete(open) && each.askers.size === 0) this.#refuse(each);
    if (!open.watcher) this.#drop(open);
    this.#changed();
  }

  /** Cancels the request, if it is still under way. A question that it may have asked can then go to nobody else. */
  #drop(open: OpenRequest): void {
    clearTimeout(open.expiry);
    if (!this.#requests.delete(open.id)) return;
    open.controller.abort();
    for (const each of this.#questionsOf(open)) this.#refuse(each);
    this.#changes.emit(open.id);
    this.#changed();
  }

  /** With an error, since a tool may take `cancel` for a person's word and go on. */
  #refuse(question: OpenQuestion): void {
    this.#questions.delete(question);
    question.fail(new Error("Nobody will answer this question."));
  }

  whenDropped(id: string, listener: () => void): void {
    this.#changes.once(id, listener);
  }

  /** Hands a held request its answer. Gives false if it is no longer there. */
  answer({ held = "", answers = {} }: Call): boolean {
    const open = this.#requests.get(held);
    for (const each of open ? this.#questionsOf(open) : []) {
      const answer = answers[each.id];
      if (answer && this.#questions.delete(each)) each.answer(answer as ElicitResult);
    }
    return open !== undefined;
  }

  #nextChange(signal: AbortSignal): Promise<unknown> {
    return once(this.#changes, "change", { signal: AbortSignal.any([signal]) });
  }

  /** Gives the request's result, or its next question. */
  async wait(id: string, { signal, onProgress }: CallOptions): Promise<Reply> {
    const open = this.#requests.get(id);
    if (!open) return LOST;
    clearTimeout(open.expiry);
    const timeUp = () => {
      open.outcome ??= open.taskId === undefined ? { error: new Error("Request timed out") } : { unfinished: {} };
      this.#changed();
    };
    const timer = setTimeout(timeUp, open.link.endpoint.timeoutMs);
    open.watcher = { timer, onProgress };
    let asked: OpenQuestion | undefined;
    try {
      while (!open.outcome && !(asked = this.#questionsOf(open).find(({ askers }) => askers.size === 1)))
        await this.#nextChange(signal);
    } finally {
      clearTimeout(timer);
      open.watcher = undefined;
      if (asked) open.expiry = setTimeout(() => this.#drop(open), IDLE_MS).unref();
      else this.#drop(open);
      this.#changed();
    }
    if (asked) return { unfinished: { held: id, questions: { [asked.id]: asked.question } } };
    if (open.outcome && "error" in open.outcome) throw open.outcome.error;
    return open.outcome ?? LOST;
  }
}
