import type { ModelContext } from "./exchange.ts";
import type { TokenEvent } from "./request.ts";

type Origin = Pick<TokenEvent, "runId" | "executor" | "step" | "callId" | "messageId" | "provider" | "model">;

/** Streams one call's text to the run's live events and the node's `tokens` sinks. Exactly one piece says `done`. */
export class TokenFeed {
  #fresh = true;
  #ended = false;
  #replaces = false;
  #reasoning: TokenFeed | undefined;

  constructor(
    private readonly ctx: Pick<ModelContext, "live" | "log">,
    private readonly sinks: readonly ((token: TokenEvent) => unknown)[],
    private readonly origin: Origin,
    private readonly quiet = false,
    private readonly eventName = "token",
  ) {}

  beginAttempt(): void {
    this.#fresh = this.#replaces = true;
    this.#reasoning?.beginAttempt();
  }

  /** An attempt's first event, of text or of reasoning, spares late readers the attempts that failed. */
  readonly #live = (name: string, token: unknown): void => {
    this.ctx.live(name, token, { replaces: this.#replaces });
    this.#replaces = false;
  };

  /** Reasoning has events of its own, which only a call that shows some has. */
  writeReasoning(delta: string): void {
    if (!delta || this.quiet || this.#ended) return;
    this.#reasoning ??= new TokenFeed({ live: this.#live, log: this.ctx.log }, [], this.origin, false, "reasoning");
    this.#reasoning.write(delta);
  }

  write(delta: string): void {
    if (delta && !this.quiet) this.#emit({ delta, done: false });
  }

  end(delta: string): void {
    this.#reasoning?.end("");
    this.#emit({ delta: this.quiet ? "" : delta, done: true });
  }

  fail(error: string): void {
    this.#reasoning?.fail(error);
    this.#fresh = false;
    this.#emit({ delta: "", done: true, error: error.toWellFormed() });
  }

  #emit(piece: Pick<TokenEvent, "delta" | "done" | "error">): void {
    if (this.#ended) return;
    const token: TokenEvent = { ...this.origin, ...piece, ...(this.#fresh && { restart: true }) };
    [this.#fresh, this.#ended] = [false, piece.done];
    this.#live(this.eventName, token);
    for (const sink of this.sinks) {
      (async () => await sink(token))().catch((error: unknown) =>
        this.ctx.log.warn({ err: error }, "A tokens sink failed."),
      );
    }
  }
}
