import { expect, test } from "vitest";
import { atMost, backoffMs, parseDuration, pause, readAtMost, SerialQueue } from "./index.ts";

test("a backoff grows up to its longest wait, and stays there", () => {
  const waits = [0, 1, 2, 3, 5000].map((failures) => backoffMs({ firstMs: 50, longestMs: 300 }, failures));
  expect(waits).toEqual([50, 100, 200, 300, 300]);
  expect(backoffMs({ firstMs: 100, longestMs: 300, factor: 1.5 }, 2)).toBe(225);
});

test("a pause says whether it ran its course", async () => {
  const stop = new AbortController();
  const long = pause(3_600_000, { signal: stop.signal });
  stop.abort();
  expect([await long, await pause(0)]).toEqual([false, true]);
});

test("a bounded wait gives the work's result, or nothing", async () => {
  expect([await atMost(Infinity, pause(1)), await atMost(1, new Promise(() => undefined))]).toEqual([true, undefined]);
});

test("a reader takes its limit exactly, and closes an endless source", async () => {
  const tooLarge = () => new Error("Too large.");
  expect(String(await readAtMost([Buffer.from("ab"), Buffer.from("c")], 3, tooLarge))).toBe("abc");
  let isClosed = false;
  const endless = new ReadableStream({
    pull: (it) => it.enqueue(Buffer.alloc(2)),
    cancel: () => void (isClosed = true),
  });
  await expect(readAtMost(endless, 3, tooLarge)).rejects.toThrow("Too large.");
  expect(isClosed).toBe(true);
});

test("a queue keeps each key's order past a failure, and keys do not wait for each other", async () => {
  const [queue, done] = [new SerialQueue(), []];
  let release;
  const held = new Promise((_, reject) => (release = reject));
  const failing = queue.runFor("a", () => held);
  void queue.runFor("a", () => done.push("a"));
  await queue.runFor("b", () => done.push("b"));
  release(new Error("Failed."));
  await queue.settled();
  await expect(failing).rejects.toThrow("Failed.");
  expect(done).toEqual(["b", "a"]);
});

test("a duration is a number and one unit", () => {
  expect(["250ms", "1.5 s", " 2m", "1w"].map((text) => parseDuration(text))).toEqual([250, 1500, 120_000, 604_800_000]);
  expect(parseDuration("3", "s")).toBe(3000);
  for (const text of ["3", "", "-1s", "1e3s", "1h30m", "5 minutes"]) expect(parseDuration(text)).toBeUndefined();
});
