import { TroupeError } from "#core";

/** What keeps an evaluation within its means. */
export interface Bounds {
  /** The longest list that a path or a range may give. */
  items: number;
  /** Hears the result of each step, and throws to stop. */
  afterStep(result: unknown): void;
  /** What is thrown for a longer list. */
  exceeded(): Error;
  /** Lets a calculation give Infinity or NaN. */
  allowsNonFinite?: boolean;
}

/** Work that needs more than its share of the event loop. */
export class TooHeavy extends Error {}

const MOST_INLINE_STEPS = 3000;
const MOST_INLINE_CHARACTERS = 512 * 1024;
const MOST_ITEMS = 20_000_000;
const MOST_CHARACTERS = 64 * 2 ** 20;

const lengthOf = (result: unknown) => (typeof result === "string" || Array.isArray(result) ? result.length : 0);

/** A step counts for more the more it gives. */
const weightOf = (result: unknown) => 1 + lengthOf(result) / (Array.isArray(result) ? 100 : 4000);

/** Steps are counted and not timed, so that a replay decides the same. */
export function inlineBounds(): Bounds {
  let steps = 0;
  return {
    items: 10_000,
    exceeded: () => new TooHeavy(),
    afterStep(result) {
      steps += weightOf(result);
      if (steps > MOST_INLINE_STEPS || lengthOf(result) > MOST_INLINE_CHARACTERS) throw new TooHeavy();
    },
  };
}

export function threadBounds(): Bounds {
  const exceeded = () => new TroupeError("OUT_OF_MEMORY", "It makes a list or a text that is too long.");
  return {
    items: MOST_ITEMS,
    exceeded,
    afterStep(result) {
      if (lengthOf(result) > (Array.isArray(result) ? MOST_ITEMS : MOST_CHARACTERS)) throw exceeded();
    },
  };
}
