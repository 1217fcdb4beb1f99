import {
  type Backend,
  checkOptions,
  decodeInPlace,
  decodeRecord,
  digest,
  encodeRecord,
  type OptionRules,
  pack,
  quote,
  type Registers,
  type Storage,
  storageKey,
  unpack,
} from "#core";

export const NAMED_OBJECT = "named.";

/** All of a run's own values share one register, by name, so that pruning can find them. */
type RunValues = Record<string, unknown> | undefined;

const SCOPE_OPTIONS: OptionRules<NonNullable<Parameters<Storage["read"]>[1]>> = { run: "string" };

const keyOf = (name: string) => storageKey(`value-${name}`);
export const keyOfRun = (run: string) => storageKey(`run-values-${run}`);

async function read(registers: Registers, key: string, name: string) {
  const stored = await registers.read(key);
  const record = stored && decodeRecord<{ value: Uint8Array }>(stored.bytes, `The value ${quote(name)}`, "value");
  return { position: stored?.position ?? 0, value: record && unpack(record.value) };
}

async function update<T>(registers: Registers, key: string, name: string, change: (value: unknown) => T): Promise<T> {
  for (;;) {
    const { position, value } = await read(registers, key, name);
    const next = change(value);
    const bytes = encodeRecord({ value: pack(next, `value ${quote(name)}`) });
    if (await registers.write(key, position, bytes)) return next;
  }
}

/** All of a run's own values, to move with it. */
export const runValuesOf = async ({ registers }: Backend, run: string): Promise<RunValues> =>
  (await read(registers, keyOfRun(run), run)).value as RunValues;

export async function setRunValues({ registers }: Backend, run: string, values: RunValues): Promise<void> {
  await update(registers, keyOfRun(run), run, () => values);
}

export function storageOn({ blobs, registers }: Backend, node: string): Storage {
  // Trimming a run removes only objects that its records name, so these stay until the run itself goes.
  const objectOf = (name: string) => `${NAMED_OBJECT}record.${digest(name)}`;
  // Format 1 kept the bytes alone, with no checksum.
  const bareObjectOf = (name: string) => NAMED_OBJECT + digest(name);
  const own = (values: unknown, name: string) => new Map(Object.entries((values as RunValues) ?? {})).get(name);

  return {
    node,
    putObject: (runId, name, bytes) => blobs.put(storageKey(runId), objectOf(name), encodeRecord({ bytes })),
    async getObject(runId, name) {
      const run = storageKey(runId);
      // The first to be put stands, and one of format 1 was put before any other.
      const [bare, record] = await Promise.all([blobs.get(run, bareObjectOf(name)), blobs.get(run, objectOf(name))]);
      if (bare || !record) return bare;
      return decodeRecord<{ bytes: Uint8Array }>(record, `The object ${quote(name)}`, "bytes", decodeInPlace).bytes;
    },
    async read(name, scope) {
      if (scope !== undefined) checkOptions("storage.read()", scope, SCOPE_OPTIONS);
      const { value } = await read(registers, scope ? keyOfRun(storageKey(scope.run)) : keyOf(name), name);
      return scope ? own(value, name) : value;
    },
    async update<T>(name: string, change: (value: unknown) => T, scope?: { run: string }) {
      if (scope === undefined) return update(registers, keyOf(name), name, change);
      checkOptions("storage.update()", scope, SCOPE_OPTIONS);
      const changeOwn = (values: unknown) => ({ ...(values as RunValues), [name]: change(own(values, name)) });
      return own(await update(registers, keyOfRun(storageKey(scope.run)), name, changeOwn), name) as T;
    },
  };
}
