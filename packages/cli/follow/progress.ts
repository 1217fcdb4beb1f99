import type { Run, RunEvent } from "#troupe";
import type { Output } from "../print/output.ts";
import { detailOf, placeOf } from "../print/runs.ts";
import { counted, printable } from "../print/text.ts";
import { BatchMeter } from "./batch-meter.ts";

const FRAME_MS = 100;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MAX_LINES_A_FRAME = 10;

/** These get a line that stays. The others pass through the status line. */
const NOTABLE = /^(custom|item\.failed)$|\.(retrying|dropped)$/;

/** Shows a run's events on the terminal as they come, until `signal` aborts. */
export class Progress {
  /** Rejects if the events cannot be read. */
  readonly failure: Promise<never>;
  /** While a question is on the screen, nothing is drawn over it. */
  held = false;
  onEvent: ((event: RunEvent) => void) | undefined;

  readonly #since = Date.now();
  readonly #batches: BatchMeter;
  #latest: RunEvent | undefined;
  #lines: string[] = [];
  #unshown = 0;
  #messages = 0;
  #steps = 0;
  #frame = 0;

  constructor(
    private readonly output: Output,
    run: Run,
    signal: AbortSignal,
  ) {
    this.#batches = new BatchMeter(run, signal);
    const timer = setInterval(() => this.held || this.#draw(), FRAME_MS);
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      this.#printLines();
      output.status("");
    });
    this.failure = new Promise((_, reject) => void this.#read(run, signal).catch(reject));
  }

  async #read(run: Run, signal: AbortSignal): Promise<void> {
    for await (const event of run.events({ signal })) {
      this.#latest = event;
      this.#batches.hear(event);
      if (event.type === "executor.completed") this.#messages++;
      if (event.type === "step.completed") this.#steps++;
      // A resumed run's past is counted, but not told again.
      if (NOTABLE.test(event.type) && event.at >= performance.timeOrigin) {
        if (this.#lines.length < MAX_LINES_A_FRAME) this.#lines.push(printable(describe(event)));
        else this.#unshown++;
      }
      this.onEvent?.(event);
    }
  }

  #printLines(): void {
    if (this.#unshown > 0) this.#lines.push(`and ${counted(this.#unshown, "more event")}`);
    if (this.#lines.length > 0) this.output.note(this.#lines.join("\n"));
    [this.#lines, this.#unshown] = [[], 0];
  }

  #draw(): void {
    this.#printLines();
    if (process.env.TERM === "dumb") return;
    const bars = this.#batches.describe();
    const counts = `${counted(this.#messages, "message")}, ${counted(this.#steps, "step")}`;
    const parts = [
      `${SPINNER[this.#frame++ % SPINNER.length]} ${Math.floor((Date.now() - this.#since) / 1000)} s`,
      ...(bars.length > 0 ? bars : [counts]),
      ...(this.#latest ? [describe(this.#latest)] : []),
    ];
    this.output.status(parts.join(" · "));
  }
}

function describe(event: RunEvent): string {
  const type = event.type === "custom" || event.type === "live" ? "" : event.type;
  return [placeOf(event), type, detailOf(event)].filter((part) => part).join(" ");
}
