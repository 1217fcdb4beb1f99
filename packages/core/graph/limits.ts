import { TroupeError } from "../errors.ts";
import { digest, quote } from "../names.ts";
import { atLeast, type OptionRule, type OptionRules } from "../options.ts";
import { isPlain } from "../values/plain.ts";

/** Where an executor runs. A node must meet every part that is given. */
export interface Place {
  /** The node's name. */
  node?: string;
  labels?: Readonly<Record<string, string>>;
  /** A device that the node owns. */
  device?: string;
}

export const PLACE_OPTIONS: OptionRules<Place> = { node: "string", labels: "object", device: "string" };

/** Where a workflow's runs are stored and driven: in the domain of the node with this name. */
export interface Home {
  node: string;
}

export const HOME_OPTIONS: OptionRules<Home> = { node: "string" };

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

export interface NodeTraits {
  name: string;
  labels: Readonly<Record<string, string>>;
  devices: readonly string[];
}

export function meets({ name, labels, devices }: NodeTraits, place: Place | undefined): boolean {
  if (!place) return true;
  return (
    (place.node === undefined || place.node === name) &&
    (place.device === undefined || devices.includes(place.device)) &&
    Object.entries(place.labels ?? {}).every(([label, value]) => labels[label] === value)
  );
}

export function describePlace({ node, labels = {}, device }: Place): string {
  const parts = [
    ...(node === undefined ? [] : [`the name ${JSON.stringify(node)}`]),
    ...Object.entries(labels).map(([label, value]) => `the label ${label}=${value}`),
    ...(device === undefined ? [] : [`the device ${JSON.stringify(device)}`]),
  ];
  return `a node with ${parts.join(" and ") || "any name"}`;
}

const isCount = (value: unknown) => Number.isInteger(value) && (value as number) >= 1;
const isText = (value: unknown) => typeof value === "string" && value !== "";

export function limitProblems(limits: Limits & { place?: Place }): (string | false)[] {
  const { place, rate } = limits;
  const concurrency = limits.concurrency === undefined ? 1 : concurrencyCount(limits);
  const { node, device, labels = {} } = { ...place };
  return [
    ![node, device].every((part) => part === undefined || isText(part)) && "place.node and place.device must be names",
    !(isPlain(labels) && Object.values(labels).every(isText)) && "place.labels must map names to text",
    !isCount(concurrency) && "concurrency must be a whole number, at least 1",
    rate !== undefined &&
      !(isCount(rate?.count) && Number.isFinite(rate.perMs) && rate.perMs > 0) &&
      "rate needs a whole count of at least 1, and a perMs above 0",
  ];
}

export const homeProblem = (home: unknown): string | false =>
  home !== undefined && !(isPlain(home) && isText(home.node)) && "home must be { node } with a node's name.";

/** `Infinity` is for ever, which is the default. */
export const RETAIN_MS: OptionRule = atLeast(0);
