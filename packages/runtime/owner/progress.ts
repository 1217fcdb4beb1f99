import type { Environment } from "../environment.ts";

/** Readers in other processes hear of plain progress at most this often. */
const NOTICE_MS = 50;

/** Tells those who watch a run that its journal has grown. */
export class ProgressNotices {
  #timer: NodeJS.Timeout | undefined;
  #due: "progress" | "status" = "progress";

  constructor(
    private readonly env: Environment,
    private readonly run: string,
  ) {}

  /** `status` is for a change that recurs so often that other processes can wait for it too. */
  tell(type: "progress" | "status"): void {
    const { feed, backend } = this.env;
    feed.tellLocal(this.run, { type });
    if (!backend.distributed) return;
    if (!this.#timer || type === "status") this.#due = type;
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      feed.tellAll(this.run, { type: this.#due });
    }, NOTICE_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }
}
