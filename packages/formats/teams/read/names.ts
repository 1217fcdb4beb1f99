import { quote } from "#core";
import type { Location } from "./location.ts";

/** Reports each item whose name an earlier one has. */
export function checkDistinct(
  names: string[],
  locationOf: (index: number) => Location,
  what: string,
  suggestion?: string,
): void {
  const seen = new Set<string>();
  for (const [index, name] of names.entries()) {
    if (seen.has(name)) locationOf(index).error(`There is already ${what} ${quote(name)}.`, { suggestion });
    seen.add(name);
  }
}

/** The first cycle that is found, with its start repeated at its end. */
export function cycleIn(next: ReadonlyMap<string, readonly string[]>): string[] | undefined {
  const left = new Map(next);
  for (let size = Infinity; left.size < size;) {
    size = left.size;
    for (const [name, targets] of left) if (!targets.some((target) => left.has(target))) left.delete(name);
  }
  const trail: string[] = [];
  for (let [name] = left.keys(); name !== undefined; name = left.get(name)?.find((target) => left.has(target))) {
    if (trail.includes(name)) return [...trail.slice(trail.indexOf(name)), name];
    trail.push(name);
  }
  return undefined;
}
