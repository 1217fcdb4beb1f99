import fc from "fast-check";
import { expect, test } from "vitest";
import { copyOf, pack } from "../values/codec.ts";
import { diff } from "./diff.ts";
import { createDraft } from "./draft.ts";
import { replayPatches } from "./patch.ts";

const bytesOf = (value) => Buffer.from(pack(value, "state")).toString("hex");

/** Changes a draft, and checks that the patches do the same to a copy and that the base is untouched. */
function patchesFor(base, change) {
  const [before, expected] = [bytesOf(base), copyOf(base, "state")];
  const draft = createDraft(base, { beforeWrite() {} });
  change(draft);
  change(expected);
  const patches = pack(diff(base, draft), "patches");
  expect(bytesOf(base)).toBe(before);
  expect(bytesOf(replayPatches([patches], copyOf(base, "state")))).toBe(bytesOf(expected));
  return patches;
}

const kilobyte = (n) => String(n).padEnd(1024, "x");
const hundred = (make) => Array.from({ length: 100 }, (_, n) => make(n));

test.each([
  ["appending", hundred(kilobyte), (list) => list.push(kilobyte("new"))],
  ["a sliding window", hundred(kilobyte), (list) => (list.push(kilobyte("new")), list.shift())],
  [
    "a window of objects",
    hundred((n) => ({ text: kilobyte(n) })),
    (l) => (l.push({ text: kilobyte("new") }), l.shift()),
  ],
  ["a window that slides the other way", hundred(kilobyte), (list) => (list.unshift(kilobyte("new")), list.pop())],
  ["a replaced list", { l: hundred(kilobyte) }, (state) => (state.l = [...state.l, kilobyte("new")].slice(-100))],
  ["moving an item to the end", hundred(kilobyte), (list) => list.push(...list.splice(40, 1))],
  ["extending a text", { text: hundred(kilobyte).join() }, (state) => (state.text += kilobyte("new"))],
  [
    "touching a Map's key",
    new Map(hundred((n) => [n, kilobyte(n)])),
    (map) => (map.delete(5), map.set(5, kilobyte(5))),
  ],
  ["adding to a Set", new Set(hundred(kilobyte)), (set) => set.add(kilobyte("new"))],
  [
    "adding a numeric key",
    Object.fromEntries(hundred((n) => [2 * n, kilobyte(n)])),
    (all) => (all[7] = kilobyte("new")),
  ],
])("%s stores little more than what is new", (_, base, change) => {
  expect(patchesFor(base, change).length).toBeLessThan(1100);
});

test("changes inside dates and bytes are seen", () => {
  const base = { at: new Date(0), inner: new Map([["bytes", new Uint8Array(2)]]), members: new Set([{ n: 1 }]) };
  patchesFor(base, (state) => {
    state.at.setUTCFullYear(2000);
    state.inner.get("bytes")[1] = 9;
    for (const member of state.members) member.n++;
  });
});

test("reading changes nothing", () => {
  const base = { at: new Date(0), list: [{ zero: 0 }], map: new Map([[{}, NaN]]), set: new Set([[1]]) };
  const draft = createDraft(base, { beforeWrite: () => expect.unreachable() });
  expect(bytesOf([draft.at, draft.list.map((item) => item), [...draft.map], [...draft.set]])).toBeTruthy();
  expect(diff(base, draft)).toEqual([]);
});

test("any series of changes gives patches that repeat it, key order included", () => {
  const key = fc.constantFrom("a", "b", "c", "1", "20", "__proto__");
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(0, -0, 1, 2, "x", NaN, undefined),
      fc.array(tie("value"), { maxLength: 12 }),
      fc.array(fc.tuple(key, tie("value"))).map(Object.fromEntries),
      fc.array(fc.tuple(key, tie("value"))).map((entries) => new Map(entries)),
      fc.array(fc.nat(5)).map((members) => new Set(members)),
    ),
  }));
  const edit = fc.record({ path: fc.array(fc.nat(), { maxLength: 3 }), op: fc.nat(5), key, at: fc.nat(6), value });

  function apply(root, { path, op, key, at, value }) {
    let target = root;
    for (const choice of path) {
      const children = (target instanceof Map ? [...target.values()] : Object.values(target)).filter(
        (each) => each && typeof each === "object",
      );
      target = children[choice % children.length] ?? target;
    }
    const fresh = copyOf(value, "value");
    if (target instanceof Set) return op % 2 ? target.add(at) : target.delete(at);
    if (target instanceof Map) return op % 2 ? target.set(key, fresh) : target.delete(key);
    if (!Array.isArray(target)) {
      if (op % 2 === 0) return delete target[key];
      return Object.defineProperty(target, key, { value: fresh, enumerable: true, writable: true, configurable: true });
    }
    const calls = [
      ["push", fresh],
      ["shift"],
      ["unshift", fresh],
      ["reverse"],
      ["splice", at, 2],
      ["splice", at, 1, fresh],
    ];
    const [method, ...args] = calls[op];
    target[method](...args);
  }

  const property = fc.property(fc.array(value), fc.array(edit), (base, edits) => {
    patchesFor(base, (root) => edits.forEach((each) => apply(root, each)));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
