export type Part = "reasoning" | "text";

/** A change to the message that a reader sees being written. */
export type DraftUpdate =
  | { type: "delta"; messageId: string; part: Part; delta: string }
  /** Both parts of the message are to be taken back. */
  | { type: "retract"; messageId: string };

const PARTS = ["reasoning", "text"] as const;

/**
 * One message of the model's, as a reader has been shown it. Clients can append, but taking back is costly or beyond
 * them. So a repeated call is silent while it says what was shown, and the message is retracted only once they differ.
 */
export class Draft {
  readonly #shown = { reasoning: "", text: "" };
  /** How much of what was shown the current call has said. */
  readonly #said = { reasoning: 0, text: 0 };

  constructor(readonly messageId: string) {}

  reset(part: Part): void {
    this.#said[part] = 0;
  }

  *write(part: Part, delta: string): Generator<DraftUpdate> {
    const isRepeating = this.#said[part] < this.#shown[part].length;
    const repeated = isRepeating ? this.#shown[part].slice(this.#said[part], this.#said[part] + delta.length) : "";
    const fits = delta.startsWith(repeated);
    if (!fits) yield* this.#retract();
    const fresh = fits ? delta.slice(repeated.length) : delta;
    this.#said[part] += delta.length;
    this.#shown[part] += fresh;
    if (fresh) yield { type: "delta", messageId: this.messageId, part, delta: fresh };
  }

  /** The repeated call may have said less than the first. */
  *end(): Generator<DraftUpdate> {
    if (PARTS.some((part) => this.#said[part] < this.#shown[part].length)) yield* this.#retract();
  }

  *#retract(): Generator<DraftUpdate> {
    const { messageId } = this;
    yield { type: "retract", messageId };
    for (const part of PARTS) {
      const delta = (this.#shown[part] = this.#shown[part].slice(0, this.#said[part]));
      if (delta) yield { type: "delta", messageId, part, delta };
    }
  }
}
