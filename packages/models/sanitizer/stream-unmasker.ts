import type { Masker } from "./masker.ts";

const HALF_PLACEHOLDER = /\[(?:[A-Z][A-Z\d_]{0,50})?$/;
const HALF_CHARACTER = /[\ud800-\udbff]$/;

/** Turns placeholders back in text that arrives in pieces, by holding back what may be the start of one. */
export class StreamUnmasker {
  #held = "";

  constructor(
    private readonly masker: Masker,
    private readonly inJson: boolean,
  ) {}

  next(piece: string): string {
    const text = this.#held + piece;
    const unfinished = HALF_CHARACTER.exec(text) ?? (this.masker.restores ? HALF_PLACEHOLDER.exec(text) : null);
    const cut = unfinished?.index ?? text.length;
    this.#held = text.slice(cut);
    return this.#restore(text.slice(0, cut));
  }

  last(piece: string): string {
    return this.#restore(this.#held + piece);
  }

  #restore(text: string): string {
    return this.masker.restore(text, this.inJson).toWellFormed();
  }
}
