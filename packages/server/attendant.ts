import type { Run, RunResult } from "#troupe";
import { messageOf } from "#troupe/internal";
import type { ApiOptions } from "./serve.ts";

const MOST_PROBLEMS = 1000;

/** Tells `onWork` of the runs that have been given work, and remembers why it failed for them. */
export class Attendant {
  readonly #problems = new Map<string, string>();

  constructor(private readonly onWork: ApiOptions["onWork"]) {}

  tell(run: Run): void {
    this.#problems.delete(run.id);
    (async () => await this.onWork?.(run))().catch((error: unknown) => {
      if (this.#problems.size >= MOST_PROBLEMS) this.#problems.clear();
      this.#problems.set(run.id, messageOf(error));
    });
  }

  /** The run's waits, with that reason on those for a node. */
  withProblem({ id, waiting }: Pick<RunResult, "id" | "waiting">) {
    if (!waiting.some(({ kind }) => kind === "node")) this.#problems.delete(id);
    const problem = this.#problems.get(id);
    return waiting.map((wait) => (wait.kind === "node" ? { ...wait, problem } : wait));
  }
}
