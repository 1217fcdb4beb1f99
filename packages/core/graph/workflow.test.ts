import { expect, test } from "vitest";
import { executor } from "./executor.ts";
import { describeDifference } from "./shape.ts";
import { workflow } from "./workflow.ts";

const pass = (id, options = {}) => executor({ id, execute: (message) => message, ...options });
const [a, b, c, d] = ["a", "b", "c", "d"].map((id) => pass(id));

function faultsOf(builder, options) {
  try {
    builder.build(options);
  } catch (error) {
    expect(error.code).toBe("INVALID_GRAPH");
    for (const fault of error.faults) expect(error.message).toContain(fault);
    return error.faults;
  }
}

test("build() reports every fault at once", () => {
  const builder = workflow("faulty", { schedule: "lazy", retries: 1 })
    .start(a)
    .edge(a, pass("a"))
    .edge(a, b)
    .edge(a, b)
    .edge(a, undefined)
    .edge(a, workflow("unbuilt"))
    .edge(c, d)
    .join([a, a], b)
    .fanOut(b, [])
    .switch(b, [{ to: pass("odd", { timeout: 5, retry: { attempts: 0 }, snapshot: () => 1 }) }]);

  expect(faultsOf(builder, { output: pass("stranger") })).toEqual([
    'workflow(): schedule cannot be "lazy". Use one of: eager, supersteps.',
    expect.stringContaining('workflow() has no option "retries".'),
    'Two different executors have the id "a".',
    'The edge "a" -> "b" is declared twice.',
    ".edge() was given a value of type undefined, not an executor or a built workflow.",
    ".edge() was given a workflow without .build(), not an executor or a built workflow.",
    'A join lists "a" twice.',
    ".fanOut() needs a list of at least one executor.",
    "A switch needs a fallback.",
    "A switch case's when must be a function.",
    'Executor "odd" has no option "timeout". Did you mean "timeoutMs"?',
    'Executor "odd": snapshot and restore go together.',
    'Executor "odd": snapshot, restore and alarm need state.',
    'Executor "odd": retry.attempts must be a whole number, at least 1.',
    '"c" cannot be reached from the start.',
    '"d" cannot be reached from the start.',
    'The output "stranger" is not in the graph.',
  ]);
});

test("a graph needs exactly one start, and names that are text", () => {
  expect(faultsOf(workflow("w").edge(a, b))).toEqual(["It has no start: call .start(executor)."]);
  expect(faultsOf(workflow("w").start(a).start(b))).toEqual(['It has more than one start: "a", "b".']);
  expect(faultsOf(workflow("").start(pass("line\nbreak")))).toEqual([
    "Its name must be a non-empty string.",
    "An executor's id must not hold control characters or broken Unicode.",
  ]);
});

test("the signature ignores the order of declarations and the bodies of functions", () => {
  const one = workflow("w").start(a).edge(a, b).edge(a, c).join([b, c], d).join([a, b], d).build();
  const body = pass("d", { execute: () => 1, retry: { attempts: 2 } });
  const other = workflow("w").join([a, b], body).join([b, c], body).edge(a, c).edge(a, b).start(a).build();
  expect(other.signature).toBe(one.signature);
  expect(other.shape.joins).toEqual(one.shape.joins);
});

const when = () => true;
const start = (options) => workflow("w", options).start(a);

test.each([
  [
    start().fanOut(a, [b, c]).join([b, c], d),
    start().fanOut(a, [b, c]).join([c, b], d),
    'added join ["c", "b"] -> "d"',
  ],
  [start().switch(a, [{ when, to: b }], c), start().switch(a, [{ when, to: c }], b), 'added switch "a" -> ["c", "b"]'],
  [start().edge(a, b), start().edge(a, b, { when }), 'added conditional edge "a" -> "b"'],
  [start().edge(a, b), start().edge(a, pass("b", { state: () => 0 })), 'added stateful executor "b"'],
  [start({ version: 1 }), start({ version: 2 }), "removed version 1; added version 2"],
])("the signature sees a change of meaning: %#", (before, after, difference) => {
  const [stored, current] = [before.build(), after.build()];
  expect(current.signature).not.toBe(stored.signature);
  expect(describeDifference(stored.shape, current.shape)).toContain(difference);
});
