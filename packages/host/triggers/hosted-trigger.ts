import { createHash, randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { firingsActor, type FiringsHost, type FiringsMessage } from "#actors";
import {
  type BoundTrigger,
  checkDuration,
  checkName,
  checkOptions,
  type Executor,
  type FireOptions,
  hasCode,
  ignoring,
  hasEnded,
  type HttpRoute,
  type Logger,
  messageOf,
  type OptionRules,
  pack,
  type TriggerContext,
  TroupeError,
  withoutContext,
  type Workflow,
} from "#core";
import { backoffMs } from "#io";
import { checkInput, type Troupe } from "#runtime";
import type { HttpServer } from "../http.ts";
import { hosts, statusIfAny } from "../look-ups.ts";
import { actorIdOf } from "./list.ts";
import { listenWhileFirst } from "./single-listener.ts";

export interface TriggerNode {
  /** As `troupe.nodes()` gives it. */
  id: string;
  troupe: Troupe;
  server: HttpServer | undefined;
  logger: () => Logger;
}

/** Longer than a dead node's actors take to move. */
const STORE_TIMEOUT_MS = 10_000;
const RESTART = { firstMs: 250, longestMs: 30_000 };
const MAX_REASON_LENGTH = 1000;

const shortened = (reason: string) => reason.slice(0, MAX_REASON_LENGTH).toWellFormed();

async function inTime<T>(storing: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    const message = `The store did not take the event within ${STORE_TIMEOUT_MS / 1000} s.`;
    timer = setTimeout(() => reject(new TroupeError("STORE_UNAVAILABLE", message)), STORE_TIMEOUT_MS).unref();
  });
  return Promise.race([storing, late]).finally(() => clearTimeout(timer));
}

/** One trigger on one node: it runs the source, sends its firings to the trigger's actor, and can host that actor. */
export class HostedTrigger implements FiringsHost {
  readonly actor: Executor<FiringsMessage, string | undefined>;
  #listening: AbortController | undefined;
  #restart: NodeJS.Timeout | undefined;
  readonly #starting = new Set<Promise<unknown>>();

  constructor(
    private readonly node: TriggerNode,
    public workflow: Workflow,
    public trigger: BoundTrigger,
  ) {
    this.actor = firingsActor(actorIdOf(workflow.name, trigger.source.id), this);
  }

  /** Starts the source, in place of any earlier one. What the source throws at once is thrown here. */
  listen(earlierFailures = 0): void {
    this.stop();
    const { signal } = (this.#listening = new AbortController());
    setMaxListeners(0, signal);
    const startedAt = Date.now();
    const log = this.node.logger().child({ workflow: this.workflow.name, trigger: this.trigger.source.id });
    const serve = (route: HttpRoute, until: AbortSignal) => {
      if (this.node.server) return this.node.server.add(route, until);
      log.warn(`This node does not serve ${route.method} ${route.path}: give it --http, or open({ http }).`);
    };
    const listenAgain = (error: unknown, failures: number) => {
      const delayMs = backoffMs(RESTART, failures);
      log.error(`The trigger failed, and starts again in ${delayMs} ms: ${messageOf(error)}`);
      this.stop();
      this.#restart = setTimeout(() => {
        try {
          this.listen(failures + 1);
        } catch (again) {
          listenAgain(again, failures + 1);
        }
      }, delayMs);
    };

    const { source } = this.trigger;
    const contextFor = (until: AbortSignal): TriggerContext => ({
      signal: until,
      log,
      workflow: this.workflow.name,
      serve: (route) => serve(route, until),
      fire: (event, options) => this.#fire(event, options),
      run: (runId) => this.node.troupe.run(runId),
      refuse: (reason) => inTime(this.node.troupe.send(this.actor, { type: "refused", reason: shortened(reason) })),
      service: (wanted) => this.node.troupe.service(wanted),
      starting: (setup) => this.#startingWith(setup),
    });
    const listening = withoutContext(() =>
      source.single
        ? listenWhileFirst(() => this.#isFirst(), source, contextFor, contextFor(signal))
        : source.listen(contextFor(signal)),
    );
    Promise.resolve(listening).catch((error: unknown) => {
      if (!signal.aborted) listenAgain(error, Date.now() - startedAt > RESTART.longestMs ? 0 : earlierFailures);
    });
  }

  /** Has the trigger listed, and the ticks counted that passed before this node listened. */
  async announce(): Promise<void> {
    while (this.#starting.size > 0) await Promise.allSettled(this.#starting);
    await this.node.troupe.send(this.actor, { type: "hosted", at: Date.now() });
  }

  async #isFirst(): Promise<boolean> {
    const able = (await this.node.troupe.nodes()).filter((node) => !node.draining && hosts(node, this.actor.id));
    const [first] = able.sort((a, b) => a.startedAt - b.startedAt || (a.id < b.id ? -1 : 1));
    return !first || first.id === this.node.id;
  }

  #startingWith<T>(setup: Promise<T>): Promise<T> {
    const forget = () => this.#starting.delete(setup);
    this.#starting.add(setup);
    setup.then(forget, forget);
    return setup;
  }

  stop(): void {
    clearTimeout(this.#restart);
    this.#listening?.abort();
  }

  async #fire(event: unknown, options: FireOptions = {}): Promise<{ runId: string }> {
    checkOptions("ctx.fire()", options, { id: "string", scheduledAt: "number" } satisfies OptionRules<FireOptions>);
    const { id, scheduledAt } = options;
    const { troupe } = this.node;
    if (id !== undefined) checkName("A firing's id", id);
    if (scheduledAt !== undefined) checkDuration("scheduledAt", scheduledAt);
    const name = JSON.stringify([this.actor.id, id ?? scheduledAt ?? randomUUID()]);
    const runId = `trigger-${createHash("sha256").update(name).digest("hex").slice(0, 24)}`;
    const tick = scheduledAt === undefined ? undefined : { scheduledAt };
    // An event without an id cannot come twice, so there is nothing to remember.
    const once = (suffix = "") => ((id ?? scheduledAt) === undefined ? {} : { id: runId + suffix });

    const reason = await this.#refusalOf(event);
    if (reason !== undefined) {
      // A sender may mend its event and send it under the same id. A tick has only the one chance.
      await inTime(troupe.send(this.actor, { type: "refused", reason, ...tick }, once(tick ? "" : "!")));
      throw new TroupeError("INVALID_INPUT", reason);
    }

    const firing = { type: "fired", runId, event, bytes: pack(event, "event").length, ...tick } as const;
    if (tick || this.trigger.overflow !== "queue") {
      await inTime(troupe.send(this.actor, firing, once()));
    } else {
      // The sender must hear of a full queue, and its next try must not pass for a repeat of this message.
      const full = await inTime(troupe.call(this.actor, firing));
      if (full !== undefined) throw new TroupeError("QUEUE_FULL", full);
    }
    return { runId };
  }

  #refusalOf(event: unknown): Promise<string | undefined> {
    return checkInput(this.workflow, event).then(
      () => undefined,
      (error: unknown) => shortened(messageOf(error)),
    );
  }

  async start(runId: string, event: unknown): Promise<string | undefined> {
    const reason = await this.#refusalOf(event);
    if (reason !== undefined) return reason;
    const { troupe } = this.node;
    try {
      await troupe.start(this.workflow as Workflow<unknown>, event, { id: runId, detach: true });
    } catch (error) {
      if (!hasCode(error, "GRAPH_CHANGED", "ID_CONFLICT")) throw error;
      // An earlier try stored it, on a node with other code that may have died before it could wake the run.
      const run = troupe.run(runId);
      // A run whose code no node has is left to wait for one.
      if ((await run.status()).status === "running") await run.resume().catch(ignoring("GRAPH_CHANGED"));
    }
    return undefined;
  }

  async startedAt(runId: string): Promise<number | undefined> {
    return (await statusIfAny(this.node.troupe.run(runId)))?.createdAt;
  }

  async status(runId: string): ReturnType<FiringsHost["status"]> {
    const found = await statusIfAny(this.node.troupe.run(runId));
    if (!found) return "absent";
    return hasEnded(found.status) ? "ended" : "busy";
  }
}
