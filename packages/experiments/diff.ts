import { isDeepStrictEqual } from "node:util";
import { isPlain } from "#core";
import type { Host, Volatile } from "#host";
import type { Run, RunEvent } from "#runtime";
import { branchesOf, essenceWithout, INCIDENTAL, volatileIn } from "./essence.ts";
import { spendingOf } from "./spending.ts";

export interface Difference {
  /** Such as `output.title`, `states.tally.seen` or `params.tone`. */
  path: string;
  a: unknown;
  b: unknown;
}

export interface RunDiff {
  a: string;
  b: string;
  /** The first events that differ. A side is absent if it has nothing there; all is, if the runs did the same. */
  partsAt?: { a?: RunEvent; b?: RunEvent };
  differences: Difference[];
  /** A fork's include the past that it shares. */
  totals: Record<"tokens" | "costUsd" | "ms", { a: number | null; b: number | null }>;
}

function divergenceOf(histories: [RunEvent[], RunEvent[]], volatile: Volatile[]): RunDiff["partsAt"] {
  const essenceOf = essenceWithout(volatile);
  const [ours, theirs] = [branchesOf(histories[0]), branchesOf(histories[1])];
  const divergences = [...new Set([...ours.keys(), ...theirs.keys()])].flatMap((branch) => {
    const [as = [], bs = []] = [ours.get(branch), theirs.get(branch)];
    for (let index = 0; index < Math.max(as.length, bs.length); index++) {
      const [a, b] = [as[index], bs[index]];
      if (!a || !b || !isDeepStrictEqual(essenceOf(a), essenceOf(b))) return { a, b };
    }
    return [];
  });
  // A fork has more incidental events than its original, so each side counts only the others.
  const ranks = new Map(
    histories.flatMap((history) =>
      history.filter(({ type }) => !INCIDENTAL.test(type)).map((event, rank) => [event, rank] as const),
    ),
  );
  const rankOf = ({ a, b }: { a?: RunEvent; b?: RunEvent }) =>
    Math.min(...[a, b].map((event) => (event && ranks.get(event)) ?? Infinity));
  const [first, second] = divergences.sort((x, y) => rankOf(x) - rankOf(y));
  if (!first || !second || rankOf(first) !== rankOf(second)) return first;
  // Where each took a way of its own, both ways are wanted.
  return { a: first.a ?? second.a, b: first.b ?? second.b };
}

function collect(path: string, a: unknown, b: unknown, found: Difference[]): void {
  if (isDeepStrictEqual(a, b)) return;
  const count = found.length;
  if (Array.isArray(a) && Array.isArray(b)) {
    for (let index = 0; index < Math.max(a.length, b.length); index++)
      collect(`${path}[${index}]`, a[index], b[index], found);
  } else if (isPlain(a) && isPlain(b)) {
    const own = (object: Record<string, unknown>, key: string) =>
      Object.hasOwn(object, key) ? object[key] : undefined;
    for (const key of new Set([...Object.keys(a), ...Object.keys(b)]))
      collect(path ? `${path}.${key}` : key, own(a, key), own(b, key), found);
  }
  if (found.length === count) found.push({ path, a, b });
}

/** From its first event to its last, without the time between an original and its fork. */
function durationOf(history: RunEvent[]): number {
  return history.reduce(
    (ms, { type, at }, index) => (type === "run.forked" ? ms : ms + at - (history[index - 1]?.at ?? at)),
    0,
  );
}

async function sideOf(run: Run) {
  const { status, error, output, outputs, usage, seq } = await run.status();
  const [history, { states, shared, params }] = await Promise.all([run.history(), run.inspect(seq)]);
  const compared = {
    status,
    error: error?.message,
    output,
    earlierOutputs: outputs.slice(0, -1),
    params,
    states,
    shared,
  };
  return { history, compared, totals: { ...spendingOf(usage), ms: durationOf(history) } };
}

export async function diffRuns(host: Host, first: Run, second: Run): Promise<RunDiff> {
  const volatile = volatileIn(host);
  const [a, b] = await Promise.all([sideOf(first), sideOf(second)]);
  const differences: Difference[] = [];
  collect("", a.compared, b.compared, differences);
  const total = (name: keyof RunDiff["totals"]) => ({ a: a.totals[name], b: b.totals[name] });
  const partsAt = divergenceOf([a.history, b.history], volatile);
  return {
    a: first.id,
    b: second.id,
    ...(partsAt && { partsAt }),
    differences: differences.filter(({ path }) => !volatile.some(({ paths }) => paths?.test(path))),
    totals: { tokens: total("tokens"), costUsd: total("costUsd"), ms: total("ms") },
  };
}
