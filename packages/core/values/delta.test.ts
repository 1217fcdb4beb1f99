import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { applyDelta, type Delta, deltaOf } from "./delta.ts";

const noise = (seed: string, length: number) => createHash("shake256", { outputLength: length }).update(seed).digest();
const newBytes = (delta: Delta) => delta.reduce((sum, part) => sum + (Array.isArray(part) ? 0 : part.length), 0);

test("a chain of deltas gives each version back, whatever is cut, added or repeated", () => {
  let [pieces, bytes]: [Uint8Array[], Buffer] = [[], Buffer.alloc(0)];
  for (let round = 0; round < 500; round++) {
    const [kind = 0, ...dice] = noise(`dice ${round}`, 4);
    const [at = 0, cut = 0, size = 0] = dice;
    const place = Math.floor((bytes.length * at) / 255);
    const added = [noise(`${round}`, size * 3), Buffer.alloc(size, 7), bytes.subarray(cut, cut + size)][kind % 3];
    const next = Buffer.concat([bytes.subarray(0, place), added ?? Buffer.alloc(0), bytes.subarray(place + cut)]);
    pieces = applyDelta(pieces, deltaOf(bytes, next));
    expect(Buffer.concat(pieces).equals(next)).toBe(true);
    bytes = next;
  }
  expect(bytes.length).toBeGreaterThan(5000);
});

test("a window that slides behind a fixed start costs what is new", () => {
  const [start, items] = [noise("start", 500), noise("items", 60_000)];
  const windowAt = (from: number) => Buffer.concat([start, items.subarray(from, from + 50_000)]);
  expect(newBytes(deltaOf(windowAt(0), windowAt(700)))).toBe(700);
});
