import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isPlain, TroupeError } from "#core";
import type { OpenOptions } from "./open-options.ts";
import type { Troupe } from "./troupe.ts";

interface Shared {
  settings: Record<string, unknown>;
  troupe: Promise<Troupe>;
  /** How many calls of `open` have yet to be matched by a `close`. */
  users: number;
}

// On the global object, since a development server may evaluate this module again too.
const globals = globalThis as Record<symbol, Map<string, Shared> | undefined>;
const shared = (globals[Symbol.for("troupe.open")] ??= new Map<string, Shared>());

/** Next.js evaluates a module again at each edit, and for routes and instrumentation apart. */
export const reuses = ({ reuse }: OpenOptions): boolean => reuse ?? process.env.NEXT_RUNTIME !== undefined;

/** An option's plain data. Functions, instances and services' values are new after each reload, and so are left out. */
function dataOf(value: unknown, depth = 2): unknown {
  if (value === null || (typeof value !== "object" && typeof value !== "function")) return value;
  if (depth === 0 || !(Array.isArray(value) || isPlain(value))) return "opaque";
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, dataOf(each, depth - 1)]));
}

function countCloses(troupe: Troupe, key: string, entry: Shared): Troupe {
  const close = troupe.close.bind(troupe);
  troupe.close = async (options) => {
    if (--entry.users > 0) return;
    if (shared.get(key) === entry) shared.delete(key);
    await close(options);
  };
  return troupe;
}

/** Gives the node that this process already has on the store under this name, or else opens it. */
export async function openOnce(options: OpenOptions, open: () => Promise<Troupe>): Promise<Troupe> {
  const { data = ".troupe", nats, namespace, domain, name, reuse: _, ...others } = options;
  const key = JSON.stringify([nats ?? resolve(data), namespace, domain, name]);
  const settings = Object.fromEntries(Object.entries(others).map(([option, value]) => [option, dataOf(value)]));

  const known = shared.get(key);
  if (!known) {
    const opened = (troupe: Troupe) => countCloses(troupe, key, entry);
    const entry: Shared = { settings, users: 1, troupe: open().then(opened) };
    shared.set(key, entry);
    entry.troupe.catch(() => shared.delete(key));
    return entry.troupe;
  }

  const differs = (option: string) => !isDeepStrictEqual(known.settings[option], settings[option]);
  const changed = Object.keys({ ...known.settings, ...settings }).filter(differs);
  if (changed.length > 0) {
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `This process has the store open with other options: ${changed.join(", ")}. ` +
        "Restart it to change them, or give another name to open a second node.",
    );
  }
  known.users++;
  return known.troupe;
}
