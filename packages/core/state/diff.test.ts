import { inspect } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { copyOf, pack, unpack } from "../values/codec.ts";
import { diff } from "./diff.ts";
import { createDraft } from "./draft.ts";
import { applyPatches, replayPatches } from "./patch.ts";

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

const range = Array.from({ length: 300 }, (_, n) => n);
const wide = () => ({
  fields: Object.fromEntries(range.map((n) => [n % 2 ? `k${n}` : n, { n }])),
  list: range.map((n) => ({ n })),
  map: new Map(range.map((n) => [n, { n }])),
  set: new Set(range),
});

test.each([
  ["a field", ({ fields }) => (fields.k7.n++, (fields.fresh = 1), delete fields.k9)],
  ["an item", ({ list }) => (list[7].n++, (list[8] = 1), list.push(2, 3), list.pop())],
  ["a map's entry", ({ map }) => (map.get(7).n++, map.set("fresh", map.size), map.delete(9))],
  ["a set's member", ({ set }) => (set.add("fresh"), set.has(7), set.delete(9))],
  ["a field, by a new state", (state) => ({ ...state, fresh: state.fields.k7.n })],
  ["a field of an item", ({ shards }) => void (shards[0].k7.n = -1)],
])("changing %s of a wide state touches no other entry", (what, change) => {
  let touched = 0;
  const count = (method) => (target, key) => (touched++, Reflect[method](target, key));
  const traps = { get: count("get"), getOwnPropertyDescriptor: count("getOwnPropertyDescriptor") };
  const { fields, list, map, set } = wide();
  for (const collection of [map, set]) {
    for (const name of [Symbol.iterator, "forEach", "keys", "values", "entries"])
      collection[name] = () => expect.unreachable();
  }
  const watched = () => new Proxy(structuredClone(fields), traps);
  const base = { fields: watched(), list: new Proxy(list, traps), map, set, shards: [watched(), watched()] };
  // The first turn counts an object's keys.
  const warm = createDraft(base, { beforeWrite() {} });
  expect([warm.fields, warm.shards[0]].length).toBe(2);

  touched = 0;
  const draft = createDraft(base, { beforeWrite() {} });
  const returned = change(draft);
  const patches = pack(diff(base, what.includes("new state") ? returned : draft), "patches");
  applyPatches(base, unpack(patches));
  expect([touched < 50, patches.length > 1 && patches.length < 120]).toEqual([true, true]);
});

test("a wide draft is shown, and frozen, as a narrow one is", () => {
  const draft = createDraft(wide(), { beforeWrite() {} });
  draft.list.push("last");
  expect(inspect(draft.list, { maxArrayLength: null })).toContain("'last'");
  expect(inspect(draft.map)).toContain("Map(300)");
  expect(Object.freeze(draft.fields).k7).toEqual({ n: 7 });
});

test("any use of a wide draft gives what a copy gives, and patches that repeat it", () => {
  const uses = {
    fields: [
      (fields, key, value) => (fields[key] = value),
      (fields, key) => delete fields[key],
      (fields, key) => [fields[key], key in fields, Object.hasOwn(fields, key)],
      (fields, key) => fields[key]?.n !== undefined && fields[key].n++,
      (fields, key) => (fields.moved = fields[key]),
      (fields) => Object.keys(fields).slice(-3),
    ],
    list: [
      (list, _, value) => list.push(value),
      (list) => list.pop(),
      (list, _, value, at) => (list[list.length - 3 + at] = value),
      (list, _, __, at) => [list.at(-at), list.length, list.length - at in list],
      (list, _, __, at) => list.at(-at)?.n !== undefined && list.at(-at).n++,
      (list, _, __, at) => delete list[list.length - at],
      (list, _, __, at) => (list.length -= at % 3),
      (list, _, value, at) => list.splice(-at, 1, value, value),
      (list) => list.shift(),
    ],
    map: [
      (map, key, value) => map.set(key, value).size,
      (map, key) => map.delete(key),
      (map, key) => [map.get(key), map.has(key), map.size],
      (map, key) => map.get(key)?.n !== undefined && map.get(key).n++,
      (map) => [...map].slice(-3),
    ],
    set: [
      (set, key) => set.add(key).size,
      (set, key) => set.delete(key),
      (set, key) => set.has(key),
      (set) => [...set].slice(-3),
    ],
  };
  const use = fc.record({
    which: fc.nat(),
    key: fc.constantFrom(0, 2, 299, 400, "k1", "k299", "fresh", "other"),
    value: fc.constantFrom(0, "x", undefined, { n: 1 }),
    at: fc.nat(4),
  });
  const property = fc.property(
    fc.constantFrom(...Object.keys(uses)),
    fc.array(use, { maxLength: 10 }),
    (kind, list) => {
      const told = [];
      patchesFor(wide()[kind], (container) => {
        const give = ({ which, key, value, at }) =>
          bytesOf(uses[kind][which % uses[kind].length](container, key, copyOf(value, "value"), at));
        told.push(list.map(give));
      });
      expect(told[0]).toEqual(told[1]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});
