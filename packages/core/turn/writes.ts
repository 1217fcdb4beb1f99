import { digest } from "../names.ts";
import type { Action, Charges, Send, SharedWrite, Writes } from "../run/entries.ts";
import type { Completion } from "../run/state.ts";
import { encode } from "../values/codec.ts";
import type { Past } from "./protocol.ts";

export type Write = { send: Send } | { shared: SharedWrite } | { charge: Charges[number] };

/** Stands for a write, whenever it is made. */
export const markOf = (write: Write) =>
  digest(encode("send" in write ? { ...write.send, expiresAt: 0 } : write)).slice(0, 11);

/**
 * A handler's sends, outputs, shared writes and charges, and which of them are committed. A replay makes the same
 * ones in the same order, so they are counted. A new attempt may make others, so its writes are compared.
 */
export class TurnWrites {
  readonly #all: { write: Write; repeats: boolean }[] = [];
  readonly #earlier: string[];
  #taken: number;

  constructor(past: Past | undefined) {
    this.#taken = past?.written ?? 0;
    this.#earlier = past?.earlierWrites.slice() ?? [];
  }

  get count(): number {
    return this.#all.length;
  }

  add(write: Write): void {
    const earlier = this.#earlier.length > 0 ? this.#earlier.indexOf(markOf(write)) : -1;
    if (earlier >= 0) this.#earlier.splice(earlier, 1);
    this.#all.push({ write, repeats: earlier >= 0 });
  }

  #takeNew(): Write[] {
    const fresh: Write[] = [];
    for (const { write, repeats } of this.#all.slice(this.#taken)) if (!repeats) fresh.push(write);
    this.#taken = Math.max(this.#taken, this.#all.length);
    return fresh;
  }

  /** What is left to commit as the handler ends. */
  takeLast(): Writes | undefined {
    return this.#all.length > this.#taken ? gather(this.#takeNew()) : undefined;
  }

  /** What is left to commit as the handler waits. */
  takeAction(): Action | undefined {
    const fresh = this.#takeNew();
    const writes = gather(fresh);
    return writes && { type: "writes", writes, count: this.#taken, marks: fresh.map(markOf) };
  }

  /** Among the first `count`, the handler's own writes to a key that a read of it does not show. */
  unseenBy(read: Completion, key: string, count: number): SharedWrite[] {
    return this.#all
      .slice(read.written ?? 0, count)
      .flatMap(({ write, repeats }) =>
        "shared" in write && write.shared.key === key && (read.spare ?? !repeats) ? write.shared : [],
      );
  }
}

function gather(list: Write[]): Writes | undefined {
  const writes: Writes = {};
  for (const write of list) {
    if ("send" in write) (writes.sends ??= []).push(write.send);
    else if ("shared" in write) (writes.shared ??= []).push(write.shared);
    else (writes.charges ??= []).push(write.charge);
  }
  return list.length > 0 ? writes : undefined;
}
