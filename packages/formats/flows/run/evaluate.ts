import { computePool } from "#compute";
import { type Context, isPlain, pack, type Params, type StepInfo, storage } from "#core";
import { inlineBounds, TooHeavy } from "../expressions/bounds.ts";
import { PARAMS, type Pattern, type Template } from "../expressions/template.ts";
import { perform, type Work } from "../jobs/index.ts";
import type { Flow } from "../read/model.ts";
import { readMemory } from "./memory.ts";
import { readInput, readRecord } from "./records.ts";
import { decoded, keep, keepBytes, type Kept, load, type Loaded, type Scope, sizeOf } from "./values.ts";

const EXPRESSION_TIMEOUT_MS = 10_000;
const MOST_INLINE_BYTES = 256 * 1024;

export interface Request {
  template: Template;
  merging?: string[];
  timeoutMs?: number;
  /** Values that the caller already has. */
  known?: Scope;
  allowsNonFinite?: boolean;
}

/** It touches no other param, since a sweep shares a run's past up to the first that is touched. */
const namedIn = (params: Params, names: readonly string[] | undefined) =>
  Object.keys(params)
    .filter((name) => names?.includes(name) ?? true)
    .map((name) => [name, params[name]] as const);

/** A param that a fork was given takes the place of the input's field of that name. */
async function inputScope(ctx: Context, fields: readonly string[] | undefined): Promise<Scope> {
  const input = await readInput(ctx);
  if (!input) return [];
  const hasFields = !("value" in input) || isPlain(input.value ?? {});
  const changed = namedIn((hasFields && ctx.fork?.params) || {}, fields);
  return [[["input"], input], ...changed.map(([name, value]): Scope[number] => [["input", name], { value }])];
}

async function scopeFor(ctx: Context, flow: Flow, { template, merging = [], known = [] }: Request): Promise<Scope> {
  const read = async (name: string): Promise<Scope> => {
    if (name === "memory") return readMemory(ctx, flow);
    const kept = known.find(([[id]]) => id === name)?.[1];
    const fields = merging.includes(name) ? undefined : template.fields?.get(name);
    if (!kept && name === "input") return inputScope(ctx, fields);
    if (name === PARAMS) return [[["params"], { value: Object.fromEntries(namedIn(ctx.params, fields)) }]];
    const found = kept ?? (await readRecord(ctx, name)).output;
    return found ? [[[name], found]] : [];
  };
  return (await Promise.all([...new Set([...template.reads, ...merging])].map(read))).flat();
}

function firstExpression(pattern: Pattern): string | undefined {
  if (pattern.kind === "literal") return undefined;
  if ("expression" in pattern) return pattern.expression.written;
  if ("expressions" in pattern) return pattern.expressions[0]?.written;
  const inner = pattern.kind === "list" ? pattern.items : pattern.fields.map(([, field]) => field);
  return inner.map(firstExpression).find((written) => written);
}

async function inline(work: Work, scope: Scope<Loaded>, allowsNonFinite?: boolean): Promise<Loaded | undefined> {
  try {
    return { value: await perform(work, scope, { ...inlineBounds(), allowsNonFinite }) };
  } catch (error) {
    if (error instanceof TooHeavy) return undefined;
    throw error;
  }
}

/**
 * Small work is done here, and stored only if another try could come out otherwise. The rest goes to a thread, in a
 * step that stores what `conclude` makes of the result.
 */
async function run<T>(
  ctx: Context,
  flow: Flow,
  request: Request,
  conclude: (result: Loaded, key: string) => T | Promise<T>,
): Promise<{ value: unknown } | { stored: T }> {
  const { template, merging, timeoutMs = EXPRESSION_TIMEOUT_MS } = request;
  const work: Work = { pattern: template.pattern, merging };
  const scope = await scopeFor(ctx, flow, request);
  const bytes = scope.reduce((sum, [, kept]) => sum + sizeOf(kept), 0);
  const isRepeatable = bytes === 0 && !template.volatile;
  const direct =
    template.simple && isRepeatable && (await inline(work, scope as Scope<Loaded>, request.allowsNonFinite));
  if (direct) return { value: decoded(direct) };

  const compute = async ({ key, signal }: StepInfo) => {
    const loaded: Scope<Loaded> = [];
    for (const [path, kept] of scope) loaded.push([path, await load(ctx.service(storage), kept)]);
    const small = template.simple && !isRepeatable && bytes <= MOST_INLINE_BYTES && (await inline(work, loaded));
    if (small) return conclude(small, key);
    const job = { module: "#formats/flows/jobs", name: "performPacked", args: [work, loaded] };
    const label = firstExpression(template.pattern) ?? ctx.id;
    return conclude({ bytes: await ctx.service(computePool).job(job, { label, timeoutMs, signal }) }, key);
  };
  return { stored: await ctx.step("evaluate", compute, { input: work }) };
}

/** The value of a template. */
export async function evaluate(ctx: Context, flow: Flow, request: Request): Promise<unknown> {
  const result = await run(ctx, flow, request, decoded);
  return "stored" in result ? result.stored : result.value;
}

/** The same, for a value that only later nodes read: a large one is never decoded on this thread. */
export async function evaluateAndKeep(ctx: Context, flow: Flow, request: Request, what: string): Promise<Kept> {
  const result = await run(ctx, flow, request, (loaded, key) =>
    keepBytes(ctx, key, "bytes" in loaded ? loaded.bytes : pack(loaded.value, what)),
  );
  return "stored" in result ? result.stored : keep(ctx, result.value, what);
}
