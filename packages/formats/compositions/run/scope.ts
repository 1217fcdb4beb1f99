import { computePool } from "#compute";
import { type Context, isPlain, TroupeError } from "#core";
import { type Held, hold, isLarge, opened, pick, reduce } from "../jobs/index.ts";
import type { Reducer } from "../read/shapes.ts";
import type { Found } from "./references.ts";

// Outputs lie in the run's shared state under their steps' ids, so that a step reads only those that it names.

/** No step can have this id. */
export const INPUT = "(input)";

const JOBS = "#formats/compositions/jobs";

/** Many outputs, none of them large, can still make a large merge. */
const LARGE_MERGE_LENGTH = 2 ** 20;

/** A param that a fork was given takes the place of the input's field of that name. */
export async function readInput(ctx: Context): Promise<Held | undefined> {
  const held = await ctx.shared.get<Held>(INPUT);
  const params = ctx.fork?.params ?? {};
  const input = held && Object.keys(params).length > 0 ? opened(held) : undefined;
  if (!isPlain(input)) return held;
  const replaced = Object.keys(params).filter((name) => Object.hasOwn(input, name));
  return hold({ ...input, ...Object.fromEntries(replaced.map((name) => [name, params[name]])) }, "The input");
}

export async function lookUp(ctx: Context, paths: readonly string[]): Promise<Found> {
  const found = new Map<string, unknown>();
  const split = [...new Set(paths)].map((path) => path.split("."));
  for (const name of new Set(split.map(([first = ""]) => first))) {
    // A step that is named `input` takes the input's place once it has run.
    const output = await ctx.shared.get<Held>(name);
    const held = output ?? (name === "input" ? await readInput(ctx) : undefined);
    if (!held) continue;
    const own = split.filter(([first]) => first === name);
    const args: Parameters<typeof pick> = [held, output !== undefined, own.map((keys) => keys.slice(1))];
    const values = isLarge(held) ? await inPool<unknown[]>(ctx, "pick", args) : pick(...args);
    own.forEach((keys, at) => found.set(keys.join("."), values[at]));
  }
  return found;
}

/** The same, but every path must have a value. */
export async function lookUpAll(ctx: Context, paths: readonly string[]): Promise<Found> {
  const found = await lookUp(ctx, paths);
  const missing = paths.find((path) => found.get(path) === undefined);
  if (missing === undefined) return found;
  const [name = ""] = missing.split(".");
  const reason = found.has(missing) ? "has no value" : `has no value, since the step "${name}" was skipped`;
  throw new TroupeError("INVALID_INPUT", `\${${missing}} ${reason}.`);
}

export async function merged(ctx: Context, reducer: Reducer, children: [id: string, output: Held][]): Promise<Held> {
  let length = 0;
  const needsThread = children.some(
    ([, held]) => isLarge(held) || (length += JSON.stringify(held).length) > LARGE_MERGE_LENGTH,
  );
  return needsThread ? inPool<Held>(ctx, "reduce", [reducer, children]) : reduce(reducer, children);
}

function inPool<T>(ctx: Context, name: string, args: unknown[]): Promise<T> {
  return ctx.service(computePool).job<T>({ module: JOBS, name, args }, { label: ctx.id, signal: ctx.signal });
}
