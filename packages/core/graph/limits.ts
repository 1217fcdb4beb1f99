import { TroupeError } from "../errors.ts";
import { digest, quote } from "../names.ts";
import { atLeast, type OptionRule, type OptionRules } from "../options.ts";

/** At most `count` starts in any `perMs` milliseconds. */
export interface Rate {
  count: number;
  perMs: number;
}

/** With `key`, each key has a limit of its own. */
export type PerKey<Limit, In = unknown> = Limit & { key?: (message: In) => string };

export interface Limits<In = unknown> {
  /** How many of its handlers may be at work at once, in the whole cluster. One that is in a wait does not count. */
  concurrency?: number | PerKey<{ count: number }, In>;
  /** How often its handlers may start, in the whole cluster. */
  rate?: PerKey<Rate, In>;
}

export const CONCURRENCY_OPTIONS: OptionRules<PerKey<{ count: number }>> = { count: "number", key: "function" };
export const RATE_OPTIONS: OptionRules<PerKey<Rate>> = { ...CONCURRENCY_OPTIONS, perMs: "number" };

/** Digests of a message's keys, for those of its executor's limits that have one. */
export type LimitKeys = Partial<Record<keyof Limits, string>>;

export const concurrencyCount = ({ concurrency }: Limits): number | undefined =>
  typeof concurrency === "object" ? concurrency?.count : concurrency;

function keyFunctionsOf({ concurrency, rate }: Limits) {
  return { concurrency: typeof concurrency === "object" ? concurrency?.key : undefined, rate: rate?.key };
}

export const hasLimitKeys = (limits: Limits): boolean => Object.values(keyFunctionsOf(limits)).some(Boolean);

export function limitKeysOf(limits: Limits & { id: string }, message: unknown): LimitKeys {
  const keys = Object.entries(keyFunctionsOf(limits)).flatMap(([name, keyOf]) => {
    const key: unknown = keyOf?.(message);
    if (typeof key === "string") return [[name, digest(key).slice(0, 22)] as const];
    if (!keyOf) return [];
    throw new TroupeError(
      "INVALID_INPUT",
      `The ${name} key of ${quote(limits.id)} must be a string, not ${typeof key}.`,
    );
  });
  return Object.fromEntries(keys);
}

const isCount = (value: unknown) => Number.isInteger(value) && (value as number) >= 1;

export function limitProblems(limits: Limits): (string | false)[] {
  const { rate } = limits;
  const concurrency = limits.concurrency === undefined ? 1 : concurrencyCount(limits);
  return [
    !isCount(concurrency) && "concurrency must be a whole number, at least 1",
    rate !== undefined &&
      !(isCount(rate?.count) && Number.isFinite(rate.perMs) && rate.perMs > 0) &&
      "rate needs a whole count of at least 1, and a perMs above 0",
  ];
}

/** `Infinity` is for ever, which is the default. */
export const RETAIN_MS: OptionRule = atLeast(0);
