/** Cuts a stream of bytes into lines. Node's `readline` also cuts at U+2028, which JSON may hold. */
export class Lines {
  readonly #decoder = new TextDecoder();
  unfinished = "";

  add(chunk: Uint8Array): string[] {
    const lines = this.#decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = this.unfinished + lines[0];
    this.unfinished = lines.pop() ?? "";
    return lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
  }
}
