import { type Context, type Fields, isPlain, pack, setField, type Storage, storage, TroupeError, unpack } from "#core";

/** A value as the run's shared state holds it. A large one lies in the object store, and only threads decode it. */
export type Kept = { value: unknown } | { run: string; name: string; size: number };

/** What expressions can read: each value under its path from the top. */
export type Scope<Value = Kept> = [path: [string] | [string, string], Value][];

/** As it crosses to a thread. */
export type Loaded = { value: unknown } | { bytes: Uint8Array };

const LARGE_BYTES = 32 * 1024;

export const sizeOf = (kept: Kept): number => ("size" in kept ? kept.size : 0);

/** Call it inside a step, with that step's key. */
export async function keepBytes(ctx: Context, key: string, bytes: Uint8Array): Promise<Kept> {
  if (bytes.length < LARGE_BYTES) return { value: unpack(bytes) };
  await ctx.service(storage).putObject(ctx.runId, key, bytes);
  return { run: ctx.runId, name: key, size: bytes.length };
}

export async function keep(ctx: Context, value: unknown, what: string): Promise<Kept> {
  const bytes = pack(value, what);
  return bytes.length < LARGE_BYTES ? { value } : ctx.step("keep", ({ key }) => keepBytes(ctx, key, bytes));
}

export async function load(store: Storage, kept: Kept): Promise<Loaded> {
  if ("value" in kept) return kept;
  const bytes = await store.getObject(kept.run, kept.name);
  if (bytes) return { bytes };
  throw new TroupeError("STORE_CORRUPT", `A large value of run ${kept.run} is missing in the store.`);
}

export const decoded = (loaded: Loaded): unknown => ("value" in loaded ? loaded.value : unpack(loaded.bytes));

/** The fields in an adapter's `{ status, payload }` can be read directly too. As a whole it stays as it is. */
function opened(output: unknown): unknown {
  const isEnvelope = isPlain(output) && "status" in output && Object.keys(output).length === 2;
  if (!isEnvelope || !isPlain(output.payload)) return output;
  const inner = Object.entries(output.payload).filter(([key]) => !Object.hasOwn(output, key));
  return Object.defineProperties({ ...output }, Object.fromEntries(inner.map(([key, value]) => [key, { value }])));
}

export function assemble(scope: Scope<Loaded>): Fields {
  const top: Fields = {};
  for (const [[name, key], loaded] of scope) {
    if (key === undefined) setField(top, name, name === "input" ? decoded(loaded) : opened(decoded(loaded)));
    else top[name] = { ...(top[name] as Fields), [key]: decoded(loaded) };
  }
  return top;
}

export const restore = async (store: Storage, kept: Kept): Promise<unknown> => decoded(await load(store, kept));
