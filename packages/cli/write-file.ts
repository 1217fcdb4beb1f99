import { rename, rm, writeFile } from "node:fs/promises";
import { TroupeError } from "#troupe";
import { messageOf } from "#troupe/internal";

/** Whole or not at all. */
export async function writeWhole(file: string, content: string | Uint8Array): Promise<void> {
  const draft = `${file}.${process.pid}.tmp`;
  try {
    await writeFile(draft, content, { flush: true });
    await rename(draft, file);
  } catch (cause) {
    await rm(draft, { force: true }).catch(() => undefined);
    const { code = "" } = cause as NodeJS.ErrnoException;
    const reason = { ENOENT: "its folder does not exist", EISDIR: "it is a folder" }[code] ?? messageOf(cause);
    throw new TroupeError("INVALID_ARGUMENT", `${file} cannot be written: ${reason}.`, { cause });
  }
}
