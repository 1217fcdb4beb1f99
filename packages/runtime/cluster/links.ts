import { type Cancel, type Command, decodeRecord, encodeRecord, microtask, withoutContext } from "#core";
import type { Environment } from "../environment.ts";
import { RunMap } from "../run-map.ts";
import { listen } from "./listen.ts";
import { decodeForWorker, encodeForWorker, type Instruction, type Origin, subjects, type ToOwner } from "./messages.ts";

/** `direct` is false for what came over the bus. */
type Worker = (origin: Origin, instruction: Instruction, direct: boolean) => void;

interface Owner {
  receive(message: ToOwner): void;
  /** Gives whether the command is stored. */
  take(command: Command): Promise<boolean>;
}

/** Carries messages between owners and workers: by a call when both are in this process, and otherwise on the bus. */
export class Links {
  readonly #owners = new RunMap<Owner>();
  #worker: Worker | undefined;

  constructor(private readonly env: Environment) {}

  #listen(subject: string, receive: (bytes: Uint8Array) => void): Cancel | undefined {
    const { backend, logger } = this.env;
    return backend.distributed ? listen(backend.bus, logger, subject, receive) : undefined;
  }

  serveWorker(receive: Worker): Cancel {
    this.#worker = receive;
    const unsubscribe = this.#listen(subjects.node(this.env.id), (bytes) => {
      const message = decodeForWorker(bytes);
      receive(message, message, false);
    });
    return () => {
      this.#worker = undefined;
      unsubscribe?.();
    };
  }

  serveOwner(run: string, owner: Owner): Cancel {
    this.#owners.set(run, owner);
    const unsubscribe = this.#listen(subjects.run(run), (bytes) =>
      owner.receive(decodeRecord<ToOwner>(bytes, "A message for a coordinator", "type")),
    );
    return () => {
      this.#owners.delete(run);
      unsubscribe?.();
    };
  }

  owns(run: string): boolean {
    return this.#owners.get(run) !== undefined;
  }

  /**
   * Gives a command to the run's owner if that is this process, which spares the queue two synced writes. Gives whether it
   * is in the journal. If not, queue it: a command counts once, however it comes.
   */
  async handOver(run: string, command: Command): Promise<boolean> {
    if (!this.owns(run)) return false;
    // Later, since the owner may be in the middle of the call that caused this.
    await Promise.resolve();
    return withoutContext(() => this.#owners.get(run)?.take(command) ?? false);
  }

  /** `wired` uses the bus even for this node's own worker. */
  toWorker(node: string, origin: Origin, instruction: Instruction, wired = false): void {
    if (node === this.env.id && !wired) this.#worker?.(origin, instruction, true);
    else this.env.backend.bus.publish(subjects.node(node), encodeForWorker(origin, instruction));
  }

  toOwner(run: string, message: ToOwner): void {
    // Later, since the owner may be in the middle of the call that caused this.
    if (this.owns(run)) microtask(() => this.#owners.get(run)?.receive(message));
    else this.toOtherOwners(run, message);
  }

  toOtherOwners(run: string, message: ToOwner): void {
    if (this.env.backend.distributed) this.env.backend.bus.publish(subjects.run(run), encodeRecord(message));
  }
}
