import { ignoring } from "#core";
import { SerialQueue } from "#io";
import type { Run } from "#runtime";

/** Takes a caller's commands from before there is a run, and gives them to it in order. */
export class Steering {
  /** What was asked for before the run could be steered. */
  early: "pause" | "cancel" | undefined;
  #run: Run | undefined;
  #closed = false;
  #release!: () => void;
  readonly #taken = new Promise<void>((resolve) => (this.#release = resolve));
  readonly #queue = new SerialQueue();

  /** The run stands before its first node. It goes on, unless the caller has said otherwise. */
  take(run: Run): Promise<void> {
    this.#run = run;
    this.#release();
    return this.early ? Promise.resolve() : this.resume();
  }

  close(): void {
    this.#closed = true;
    this.#release();
  }

  #enqueue(command: (run: Run) => Promise<void>): Promise<void> {
    return this.#queue.run(async () => {
      await this.#taken;
      if (!this.#run || this.#closed) return;
      // The run has ended meanwhile, and its store was closed.
      await command(this.#run).catch(ignoring("CLOSED"));
    });
  }

  pause(): Promise<void> {
    if (!this.#run) this.early ??= "pause";
    return this.#enqueue((run) => run.pause());
  }

  resume(): Promise<void> {
    return this.#enqueue((run) => run.resume(undefined, { breakAt: [] }));
  }

  cancel(): Promise<void> {
    if (!this.#run) this.early ??= "cancel";
    return this.#enqueue((run) => run.cancel());
  }

  answer(questionId: string, verdict: boolean): Promise<void> {
    return this.#enqueue((run) => run.answer(questionId, verdict));
  }
}
