import { isPlain } from "#core";

/** What a backup is made of. Every `run` is a storage key, and `bytes` are as the store had them. */
export type Item =
  /** The first. `id` tells one backup from all others. */
  | { kind: "backup"; id: string; takenAt: number }
  /** With `at`, a timer. One that is `late` was queued while the cut was being made. All come before any of the kinds below. */
  | { kind: "command"; run: string; queue?: string; at?: number; late?: true; bytes: Uint8Array }
  /** Takes back the commands with these ids, unless they are `late`. */
  | { kind: "withdrawn"; commands: string[] }
  | { kind: "value"; name: string; bytes: Uint8Array }
  /** A letter to another domain. */
  | { kind: "parcel"; lane: string; bytes: Uint8Array }
  | { kind: "blobs" | "pins" | "receipts"; run: string; key: string; bytes: Uint8Array }
  /** Begins the copy of a journal. `base` is the checkpoint at which it begins, if it has been trimmed. */
  | { kind: "run"; run: string; checkpoint?: Uint8Array; base?: Uint8Array }
  /** `position` is the one that the checkpoints know it by. */
  | { kind: "record"; position: number; bytes: Uint8Array }
  /** Ends that copy. It is `void` if the journal was trimmed meanwhile, and another then follows. */
  | { kind: "copied" | "void" };

export type ItemOf<Kind extends Item["kind"]> = Item & { kind: Kind };

type Check = (value: unknown) => boolean;

/** These become parts of subjects and of keys. */
const isKey: Check = (value) => typeof value === "string" && /^[\w=-]{1,256}$/.test(value);
const isDottedKey: Check = (value) => typeof value === "string" && value.split(".").every(isKey);
const isText: Check = (value) => typeof value === "string";
const isBytes: Check = (value) => value instanceof Uint8Array;
const optional =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);

const FIELDS: Record<Item["kind"], Record<string, Check>> = {
  backup: { id: isText, takenAt: Number.isFinite },
  command: { run: isKey, queue: optional(isKey), at: optional(Number.isFinite), bytes: isBytes },
  withdrawn: { commands: (ids) => Array.isArray(ids) && ids.every(isText) },
  value: { name: isKey, bytes: isBytes },
  parcel: { lane: isKey, bytes: isBytes },
  blobs: { run: isKey, key: isDottedKey, bytes: isBytes },
  pins: { run: isKey, key: isKey, bytes: isBytes },
  receipts: { run: isKey, key: isKey, bytes: isBytes },
  run: { run: isKey, checkpoint: optional(isBytes), base: optional(isBytes) },
  record: { position: Number.isFinite, bytes: isBytes },
  copied: {},
  void: {},
};

export function isItem(value: unknown): value is Item {
  if (!isPlain(value) || typeof value.kind !== "string" || !Object.hasOwn(FIELDS, value.kind)) return false;
  return Object.entries(FIELDS[value.kind as Item["kind"]]).every(([name, check]) => check(value[name]));
}

/** About how much memory it takes. */
export const sizeOf = (item: Item): number =>
  100 + ("bytes" in item ? item.bytes.length : item.kind === "run" ? (item.checkpoint?.length ?? 0) : 0);
