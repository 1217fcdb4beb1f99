import {
  type Backend,
  checkName,
  checkOptions,
  decodeRecord,
  encodeRecord,
  type OptionRules,
  storageKey,
  TroupeError,
} from "#core";
import { randomId } from "../ids.ts";

export interface PermitOptions {
  /** How many may hold it at once. Default: 1. */
  capacity?: number;
  /** It lapses this long after it was taken or last renewed, so a dead holder gives it back. */
  ttlMs: number;
}

const PERMIT_OPTIONS: OptionRules<PermitOptions> = { capacity: "number", ttlMs: "number" };

export interface Permit {
  /** Gives false if the permit has lapsed, and may be another's. */
  renew(): Promise<boolean>;
  release(): Promise<void>;
}

type Holders = [holder: string, until: number][];

const keyOf = (name: string) => storageKey(`permit-${name}`);

async function read({ registers, clock }: Backend, name: string): Promise<{ position: number; holders: Holders }> {
  const stored = await registers.read(keyOf(name));
  const holders = stored ? decodeRecord<{ holders: Holders }>(stored.bytes, "A permit", "holders").holders : [];
  return { position: stored?.position ?? 0, holders: holders.filter(([, until]) => until > clock.now()) };
}

/** A holder with more than `longestMs` left does not count: its clock was wrong, and it may be long dead. */
export const isPermitHeld = async (backend: Backend, name: string, longestMs: number): Promise<boolean> =>
  (await read(backend, name)).holders.some(([, until]) => until - backend.clock.now() <= longestMs);

/** Replaces the permit's unexpired holders with what `change` makes of them, unless it declines. */
async function update(backend: Backend, name: string, change: (holders: Holders) => Holders | false): Promise<boolean> {
  for (;;) {
    const { position, holders } = await read(backend, name);
    const next = change(holders);
    if (!next) return false;
    if (await backend.registers.write(keyOf(name), position, encodeRecord({ holders: next }))) return true;
  }
}

/** Takes a named, expiring lease, or gives nothing if all its places are taken. */
export async function tryPermit(backend: Backend, name: string, options: PermitOptions): Promise<Permit | undefined> {
  checkOptions("permit()", options, PERMIT_OPTIONS);
  const { capacity = 1, ttlMs } = options;
  checkName("A permit's name", name);
  if (!(capacity >= 1 && ttlMs > 0)) {
    throw new TroupeError("INVALID_ARGUMENT", "A permit needs a capacity of at least 1 and a ttlMs above 0.");
  }
  const me = randomId();
  const others = (holders: Holders) => holders.filter(([holder]) => holder !== me);
  const withMe = (holders: Holders): Holders => [...others(holders), [me, backend.clock.now() + ttlMs]];
  const held = (holders: Holders) => holders.some(([holder]) => holder === me);

  if (!(await update(backend, name, (holders) => others(holders).length < capacity && withMe(holders))))
    return undefined;
  return {
    renew: () => update(backend, name, (holders) => held(holders) && withMe(holders)),
    release: async () => void (await update(backend, name, (holders) => held(holders) && others(holders))),
  };
}
