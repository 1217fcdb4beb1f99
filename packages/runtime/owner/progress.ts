import type { Environment } from "../environment.ts";

/** Readers in other processes hear of plain progress at most this often. */
const NOTICE_MS = 50;

/** Tells those who watch a run that its journal has grown. */
export class ProgressNotices {
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly env: Environment,
    private readonly run: string,
  ) {}

  tell(): void {
    const { feed, backend } = this.env;
    feed.tellLocal(this.run, { type: "progress" });
    if (!backend.distributed) return;
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      feed.tellAll(this.run, { type: "progress" });
    }, NOTICE_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }
}
