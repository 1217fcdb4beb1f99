import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Claim, devices, type LineKind, type Lines } from "#actors/hardware";
import { type Logger, messageOf, type Params, quote, type Services, TroupeError } from "#core";
import { thisNode } from "#host";
import { Subscriptions } from "../../api/subscriptions.ts";
import type { Part, Program } from "../program.ts";
import { MemoryFiles } from "../services/memory.ts";
import { modelProblems } from "../services/models.ts";
import { FolderIndex } from "../services/retrieval.ts";
import { Brokers } from "./brokers.ts";
import { Inbox } from "./inbox.ts";

const LAST_LOGS_MS = 1000;

/** What one run of a workflow holds on this node: its lines, brokers, memory files and custom nodes. */
export class Session {
  readonly inbox = new Inbox();
  readonly subscriptions = new Subscriptions((error) => this.log.error(`A subscriber failed: ${messageOf(error)}`));
  readonly documents = new FolderIndex();
  readonly memory: MemoryFiles;
  /** An engine holds it open, also once its run has ended. */
  pinned = false;

  readonly #brokers: Brokers;
  readonly #lines = new Map<string, unknown>();
  readonly #setUp: Part[] = [];
  readonly #closed = new AbortController();
  #prepared: Promise<{ id: string; content: string }[]> | undefined;
  #opened = false;
  #listening: Promise<void> | undefined;

  constructor(
    readonly key: string,
    readonly program: Program,
    readonly services: Services,
  ) {
    const { resources, environment } = program;
    const folder = environment.memoryDir ?? join(services.get(thisNode).folder, "memory");
    this.memory = new MemoryFiles(folder, resources.memory, environment.memoryMirror, services.logger);
    this.#brokers = new Brokers(key, resources.brokers, environment.transports, this.inbox, services);
  }

  get log(): Logger {
    return this.services.logger();
  }

  /** Aborts when the workflow stops. */
  get signal(): AbortSignal {
    return this.#closed.signal;
  }

  get #claims(): (Claim & { channel: string })[] {
    return Array.from(this.program.resources.lines, ([channel, spec]) => ({
      channel,
      spec,
      owner: `${this.key}/${channel}`,
    }));
  }

  line<Kind extends LineKind>(channel: string): Lines[Kind] {
    this.signal.throwIfAborted();
    return this.#lines.get(channel) as Lines[Kind];
  }

  /** Throws if the workflow could not start here once `leaving` has stopped. It disturbs nothing that runs. */
  async check(options: Params, leaving?: string): Promise<void> {
    const { program, services } = this;
    const isLeaving = (owner: string) => leaving !== undefined && owner.startsWith(`${leaving}/`);
    const busy = this.#claims.length > 0 ? services.get(devices).problems(this.#claims, isLeaving) : [];
    const unserved = await modelProblems(program, services, options);
    if (busy.length + unserved.length > 0) {
      throw new TroupeError(busy.length > 0 ? "DEVICE_BUSY" : "UNKNOWN_MODEL", [...busy, ...unserved].join("\n"));
    }
    await this.#brokers.probe();
    await this.#prepare();
  }

  #prepare(): Promise<{ id: string; content: string }[]> {
    return (this.#prepared ??= (async () => {
      const mirrored = await this.memory.readInitial();
      for (const part of this.program.parts) {
        await part.setup?.(this);
        this.#setUp.push(part);
      }
      return mirrored;
    })());
  }

  /** A `fresh` workflow starts with safe outputs and listens at once. Any other carries on where it was. */
  async open(fresh: boolean): Promise<void> {
    await this.memory.open(await this.#prepare());
    this.#opened = true;
    for (const { channel, spec, owner } of this.#claims) {
      this.#lines.set(channel, await this.services.get(devices).claim(spec, owner, { fresh }));
    }
    if (!fresh) return;
    await this.listen(fresh);
    // Last, since the workflow before it comes back if this one cannot start.
    for (const { owner } of this.#claims) await this.services.get(devices).forget(owner);
  }

  listen(fresh = false): Promise<void> {
    return (this.#listening ??= (async () => {
      await this.#brokers.connect(fresh);
      for (const part of this.program.parts) await part.listen?.(this);
    })());
  }

  /** The outputs go safe first. With `forget`, the brokers keep nothing more for it. */
  async close(forget: boolean): Promise<void> {
    const { environment } = this.program;
    if (this.signal.aborted) return;
    this.#closed.abort(new TroupeError("CANCELLED", `The workflow of run ${quote(this.key)} has been stopped.`));
    this.inbox.close();
    this.subscriptions.close();
    const steps = [
      ...this.#claims.map(
        ({ owner }) =>
          () =>
            this.services.get(devices).release(owner),
      ),
      () => this.#brokers.close(forget),
      () => this.#opened && environment.transports?.closeAll(),
      ...this.#setUp
        .splice(0)
        .reverse()
        .map((part) => () => part.close?.()),
      () => this.memory.close(),
      () => Promise.race([environment.backend?.flush(), sleep(LAST_LOGS_MS, undefined, { ref: false })]),
    ];
    for (const step of steps) {
      try {
        await step();
      } catch (error) {
        this.log.warn(`A part of run ${quote(this.key)} did not close: ${messageOf(error)}`);
      }
    }
  }
}
