import { type ActorMessage, type Backend, type Command, encodeRecord, ensure } from "#core";
import { batchCommand, batchLength } from "../cluster/commands.ts";
import type { Links } from "../cluster/links.ts";

/** An actor that has taken a message this lately has not yet parked, and so still has its owner. */
const STILL_OWNED_MS = 150;
/** How long another process gets to store a command that was sent straight to it, before that is queued as well. */
const CONFIRM_MS = 100;
const REMEMBERED_ACTORS = 10_000;

interface Unposted {
  message: ActorMessage;
  onCommand: (command: string) => void;
  resolve: () => void;
  reject: (error: unknown) => void;
}

/** This process's messages to one actor. */
interface Line {
  unposted: Unposted[];
  posting: boolean;
  /** The last command that was posted, until it is known to have arrived. */
  last?: string;
  /** The last that is known to have arrived. Word of that can overtake the queue's own answer. */
  arrived?: string;
  onArrived?: (command: string) => void;
}

/**
 * Posts messages to keyed actors in order. Each actor has one post under way at a time, with all the messages that
 * were waiting, and it names the post before it. So what a command waits for is always in the queue or applied.
 */
export class Outgoing {
  readonly #lines = new Map<string, Line>();

  /** By actor, when it last took one of this process's commands. */
  readonly #heardAt = new Map<string, number>();

  constructor(
    private readonly backend: Backend,
    private readonly links: Links,
  ) {}

  /** Resolves once the message is in the queue, or in the actor's journal. `onCommand` is told which command carries it. */
  post(queue: string, run: string, message: ActorMessage, onCommand: Unposted["onCommand"]): Promise<void> {
    return new Promise((resolve, reject) => {
      const line = ensure(this.#lines, run, () => ({ unposted: [], posting: false }));
      line.unposted.push({ message, onCommand, resolve, reject });
      if (!line.posting) void this.#postAll(queue, run, line);
    });
  }

  async #postAll(queue: string, run: string, line: Line): Promise<void> {
    line.posting = true;
    while (line.unposted.length > 0) {
      const round = line.unposted.splice(0);
      const messages = round.map(({ message }) => message);
      while (round.length > 0) {
        const count = batchLength(messages);
        const command = batchCommand(messages.splice(0, count), line.last === line.arrived ? undefined : line.last);
        const batch = round.splice(0, count);
        for (const { onCommand } of batch) onCommand(command.command);
        try {
          if (await this.#giveToOwner(run, command, line)) line.arrived = command.command;
          else await this.backend.commands.post({ queue, run, bytes: encodeRecord(command) });
          line.last = command.command;
          for (const { resolve } of batch) resolve();
        } catch (error) {
          for (const { reject } of batch) reject(error);
        }
      }
    }
    line.posting = false;
    this.#forgetIfDone(run, line);
  }

  /** Gives whether the command is in the actor's journal, which spares the queue two synced writes. */
  #giveToOwner(run: string, command: Command, line: Line): Promise<boolean> | false {
    if (this.links.owns(run)) return this.links.handOver(run, command);
    if (!this.backend.distributed || performance.now() - (this.#heardAt.get(run) ?? -Infinity) > STILL_OWNED_MS)
      return false;
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, CONFIRM_MS, false);
      line.onArrived = (id) => id === command.command && (clearTimeout(timer), resolve(true));
      this.links.toOtherOwners(run, { type: "command", command });
    });
  }

  /** The command that the next message to this actor will have to wait for, if any. */
  lastPosted(run: string): string | undefined {
    return this.#lines.get(run)?.last;
  }

  noteArrived(run: string, command: string): void {
    if (this.#heardAt.size > REMEMBERED_ACTORS) this.#heardAt.clear();
    if (this.backend.distributed) this.#heardAt.set(run, performance.now());
    const line = this.#lines.get(run);
    line?.onArrived?.(command);
    if (!line || (line.last !== command && !line.posting)) return;
    line.arrived = command;
    this.#forgetIfDone(run, line);
  }

  #forgetIfDone(run: string, line: Line): void {
    if (!line.posting && line.last === line.arrived) this.#lines.delete(run);
  }
}
