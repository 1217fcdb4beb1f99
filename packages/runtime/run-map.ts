/**
 * A map by run, for one that lives long while its entries come and go. V8 links a `Map`'s outgrown tables to each
 * other, with their values still in them, and so keeps every run that passed through until a full collection.
 */
export class RunMap<Value> {
  readonly #boxes = new Map<string, { value: Value | undefined }>();

  get size(): number {
    return this.#boxes.size;
  }

  get(run: string): Value | undefined {
    return this.#boxes.get(run)?.value;
  }

  set(run: string, value: Value): Value {
    this.#boxes.set(run, { value });
    return value;
  }

  delete(run: string): void {
    const box = this.#boxes.get(run);
    if (box) box.value = undefined;
    this.#boxes.delete(run);
  }

  *values(): Generator<Value> {
    for (const { value } of this.#boxes.values()) if (value !== undefined) yield value;
  }
}
