// What the rows are built from.
import { deepEqual } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { executor, workflow } from "../../dist/packages/troupe/index.js";

export const range = (count) => Array.from({ length: count }, (_, index) => index);

export const text = (length) => randomBytes(length / 2).toString("hex");

export const alone = (only) => workflow(only.id).start(only).build();

export const handler = (execute, options) => alone(executor({ id: "handler", execute, ...options }));

/** Calls `each` with every index, one after the other. */
export async function times(count, each) {
  for (let index = 0; index < count; index++) await each(index);
  return count;
}

/** Calls `each` with every index, twenty at a time. */
export async function inTwenties(count, each) {
  const indexes = range(count).values();
  const lane = async () => {
    for (const index of indexes) await each(index);
  };
  await Promise.all(range(20).map(lane));
}

/** Gives the work of one run of the graph, from its start to its output. */
export async function running(troupe, graph, input, expected, options) {
  await troupe.host(graph);
  return async () => deepEqual(await (await troupe.start(graph, input, options)).output(), expected);
}

/** A row for one handler, which is given the size and must return it. */
export const handlerRow = (size, covers, execute, options) => ({
  size,
  covers,
  prepare: ({ troupe, size }) => running(troupe, handler(execute, options), size, size),
});
