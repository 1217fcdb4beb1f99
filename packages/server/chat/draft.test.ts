import fc from "fast-check";
import { expect, test } from "vitest";
import { Draft } from "./draft.ts";

const pieces = fc.array(fc.string({ unit: fc.constantFrom("a", "b"), maxLength: 3 }), { maxLength: 4 });
const calls = fc.array(fc.record({ reasoning: pieces, text: pieces }), { minLength: 1, maxLength: 4 });

function read(attempts) {
  const draft = new Draft("m");
  const updates = attempts.flatMap((attempt) =>
    ["reasoning", "text"].flatMap(
      (part) => (draft.reset(part), attempt[part].flatMap((delta) => [...draft.write(part, delta)])),
    ),
  );
  updates.push(...draft.end());
  const kept = updates.slice(updates.findLastIndex(({ type }) => type === "retract") + 1);
  const shown = (name) => kept.map(({ part, delta }) => (part === name ? delta : "")).join("");
  return { reasoning: shown("reasoning"), text: shown("text"), retracted: kept.length < updates.length };
}

test("a reader ends with the last call's words, whatever the earlier calls said", () => {
  const property = fc.property(calls, (attempts) => {
    const { reasoning, text } = attempts.at(-1);
    expect(read(attempts)).toMatchObject({ reasoning: reasoning.join(""), text: text.join("") });
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("nothing is taken back when a repeated call says the same in other pieces", () => {
  const attempts = [["one t", "wo"], ["on"], ["o", "ne two three"]].map((text) => ({ reasoning: [], text }));
  expect(read(attempts)).toEqual({ reasoning: "", text: "one two three", retracted: false });
});
