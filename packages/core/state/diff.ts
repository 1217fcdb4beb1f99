import { isDeepStrictEqual } from "node:util";
import { beginWork, countWork, endWork } from "../values/long-work.ts";
import { type Fields, isObject, isPlain } from "../values/plain.ts";
import { overlayOn, undraft } from "./draft.ts";
import type { Overlay } from "./overlay.ts";
import type { Patch } from "./patch.ts";

/** Shorter strings are cheaper to store again than to extend. */
const LONG_TEXT = 64;

/** Objects keep such keys in numeric order, whenever they were added. */
const isIndexKey = (key: unknown) => typeof key === "string" && /^(0|[1-9]\d{0,8})$/.test(key);

const sameKind = (a: object, b: object) => Object.getPrototypeOf(a) === Object.getPrototypeOf(b);

/** The patches that turn `before` into `after`, which may be a draft of it. */
export function diff(before: unknown, after: unknown): Patch[] {
  const patches: Patch[] = [];
  beginWork();
  try {
    compare(before, after, [], patches);
  } finally {
    endWork();
  }
  return patches;
}

function compare(before: unknown, draft: unknown, path: unknown[], patches: Patch[]): void {
  const overlay = overlayOn(before, draft);
  if (overlay) return compareOverlay(overlay, path, patches);
  const after = undraft(draft);
  if (Object.is(before, after)) return;

  if (
    typeof before === "string" &&
    typeof after === "string" &&
    before.length > LONG_TEXT &&
    after.startsWith(before)
  ) {
    patches.push(["append", path, after.slice(before.length)]);
  } else if (Array.isArray(before) && Array.isArray(after)) {
    compareLists(before, after, path, patches, true);
  } else if (before instanceof Set && after instanceof Set && sameKind(before, after)) {
    compareSets(before, after, path, patches);
  } else if (hasSimpleKeys(before) && hasSimpleKeys(after) && sameKind(before, after)) {
    compareEntries(before, after, path, patches, () => false);
  } else if (isStorableRecord(before) && isStorableRecord(after) && sameKind(before, after)) {
    compareEntries(new Map(Object.entries(before)), new Map(Object.entries(after)), path, patches, isIndexKey);
  } else if (!equal(before, after)) {
    patches.push(["set", path, after]);
  }
}

/** It costs by what the handler has reached, and not by the container's size. */
function compareOverlay(overlay: Overlay, path: unknown[], patches: Patch[]): void {
  const { base, replaced, removed, added, length } = overlay;
  countWork(replaced.size + removed.size + added.size);
  for (const [key, value] of replaced)
    compare(overlay.baseValue(key), value, [...path, Array.isArray(base) ? Number(key) : key], patches);

  if (Array.isArray(base)) {
    // Items are removed only from its end.
    const start = base.length - removed.size;
    const items = Array.from({ length: length - start }, (_, index) => added.get(String(start + index)));
    if (removed.size + items.length > 0) patches.push(["splice", path, start, removed.size, items]);
    return;
  }
  for (const key of removed) patches.push(["delete", [...path, key]]);
  if (!(base instanceof Set)) for (const [key, value] of added) patches.push(["set", [...path, key], value]);
  else if (added.size > 0) patches.push(["splice", path, base.size - removed.size, 0, [...added.keys()]]);
}

/** An object as a key has no identity that a path could name. */
function hasSimpleKeys(value: unknown): value is Map<unknown, unknown> {
  if (!(value instanceof Map)) return false;
  for (const key of value.keys()) if (isObject(key)) return false;
  return true;
}

/** One with symbol keys is set whole, so that the codec sees and refuses it. */
const isStorableRecord = (value: unknown): value is Fields =>
  isPlain(value) && Object.getOwnPropertySymbols(value).length === 0;

function compareEntries(
  before: Map<unknown, unknown>,
  after: Map<unknown, unknown>,
  path: unknown[],
  patches: Patch[],
  ordersItself: (key: unknown) => boolean,
): void {
  countWork(before.size + after.size);
  for (const key of before.keys()) if (!after.has(key)) patches.push(["delete", [...path, key]]);

  // Keys keep their place while they come in the old order. From the first that does not, all are added anew.
  const oldKeys = before.keys();
  const comesLater = (key: unknown) => {
    for (let next = oldKeys.next(); !next.done; next = oldKeys.next()) if (Object.is(next.value, key)) return true;
    return false;
  };
  for (const [key, value] of after) {
    const inPlace = ordersItself(key) ? before.has(key) : comesLater(key);
    if (!inPlace) {
      if (before.has(key)) patches.push(["delete", [...path, key]]);
      patches.push(["set", [...path, key], value]);
    } else if (before.get(key) !== value || value === 0) {
      compare(before.get(key), value, [...path, key], patches);
    }
  }
}

function equal(before: unknown, draft: unknown): boolean {
  if (overlayOn(before, draft)) return diff(before, draft).length === 0;
  const after = undraft(draft);
  if (Object.is(before, after)) return true;
  if (!isObject(before) || !isObject(after) || !sameKind(before, after)) return false;
  const [old, current] = [partsOf(before), partsOf(after)];
  if (!old || !current) return isDeepStrictEqual(before, after);
  countWork(old.length);
  return old.length === current.length && old.every((part, index) => equal(part, current[index]));
}

/** A container's contents in order, keys included. */
function partsOf(value: object): unknown[] | undefined {
  if (Array.isArray(value)) return value as unknown[];
  if (value instanceof Set || value instanceof Map) return [...(value as Iterable<unknown>)];
  return isStorableRecord(value) ? [...Object.keys(value), ...Object.values(value)] : undefined;
}

function compareSets(before: Set<unknown>, after: Set<unknown>, path: unknown[], patches: Patch[]): void {
  // After a splice that adds, a moved member could stand twice and the set would drop one. So only the last may add.
  const members = [...after];
  const splices: Patch[] = [];
  compareLists([...before], members, path, splices, false);
  const removesAfterAdding = splices.some((patch, index) => index < splices.length - 1 && adds(patch));
  if (removesAfterAdding) patches.push(["set", path, after]);
  else patches.push(...splices);
}

const adds = (patch: Patch) => patch[0] === "splice" && patch[4].length > 0;

/** Finds removed and inserted runs, so that a sliding window costs two splices rather than a patch for each item. */
function compareLists(before: unknown[], after: unknown[], path: unknown[], patches: Patch[], nested: boolean): void {
  countWork(before.length + after.length);
  const found: Patch[] = [];
  let searches = 2 * (before.length + after.length);
  let edits = 0;
  let from = 0;
  let to = 0;

  while (from < before.length && to < after.length) {
    if (Object.is(before[from], after[to]) || equal(before[from], after[to])) {
      from++;
      to++;
      continue;
    }
    // A wide item that has changed in its place. Comparing it with others would copy it.
    if (nested && overlayOn(before[from], after[to])) {
      compare(before[from++], after[to], [...path, to++], found);
      continue;
    }
    let removed = 0;
    let inserted = 0;
    const remaining = Math.max(before.length - from, after.length - to);
    for (let gap = 1; gap < remaining && searches-- > 0; gap++) {
      if (from + gap < before.length && equal(before[from + gap], after[to])) removed = gap;
      else if (to + gap < after.length && equal(before[from], after[to + gap])) inserted = gap;
      else if (!equal(before[from + gap], after[to + gap])) continue;
      break;
    }
    if (removed + inserted > 0) found.push(["splice", path, to, removed, after.slice(to, to + inserted)]);
    else if (nested) compare(before[from], after[to], [...path, to], found);
    else found.push(["splice", path, to, 1, [after[to]]]);

    if (removed + inserted > 0 || !isObject(after[to])) edits++;
    from += removed || Number(inserted === 0);
    to += inserted || Number(removed === 0);
  }
  if (from < before.length || to < after.length)
    found.push(["splice", path, to, before.length - from, after.slice(to)]);

  if (edits > 8 && edits > after.length / 2) patches.push(["splice", path, 0, before.length, after]);
  else for (const patch of found) patches.push(patch);
}
