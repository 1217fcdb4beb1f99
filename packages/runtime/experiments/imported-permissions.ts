import { advance, type BlobRef, type Entry, isObject, pack, unpack } from "#core";
import type { Environment } from "../environment.ts";
import type { Archive } from "./archive.ts";
import { OPEN_VALUES } from "./past.ts";

/** Rewrites, in place, every `options` and `source` in an archive's history, so that no fork can find the old ones. */
export function withdrawPermissions({ withoutPermissions, store }: Environment, archive: Archive): void {
  if (!withoutPermissions) return;
  const bytesOf = (packed: Uint8Array | BlobRef) =>
    packed instanceof Uint8Array ? packed : archive.objects.find(([, name]) => name === packed.hash)?.[2];

  const rewrite = (node: unknown): void => {
    if (!isObject(node) || node instanceof Uint8Array) return;
    if (node instanceof Map) return node.forEach(rewrite);
    for (const [key, part] of Object.entries(node)) {
      if (OPEN_VALUES.has(key)) continue;
      const bytes = (key === "options" || key === "source") && isObject(part) && bytesOf(part as BlobRef);
      if (!bytes) {
        rewrite(part);
        continue;
      }
      const value = unpack(bytes);
      const kept = withoutPermissions(key, value, "import");
      if (kept !== value) Object.assign(node, { [key]: pack(kept, key) });
    }
  };

  archive.entries = archive.entries.map((entry): Entry => {
    if (entry.type !== "restored") return (rewrite(entry), entry);
    const { state } = advance(undefined, entry);
    rewrite(state);
    return { ...entry, state: store.snapshot(state) };
  });
}
