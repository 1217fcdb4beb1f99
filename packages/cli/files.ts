import { createReadStream } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { announceFile, readAtMost } from "#io";
import { TroupeError } from "#troupe";
import { messageOf } from "#troupe/internal";

function reasonFor(cause: unknown, ifMissing: string): string {
  const { code = "" } = cause as NodeJS.ErrnoException;
  return { ENOENT: ifMissing, EISDIR: "it is a folder" }[code] ?? messageOf(cause);
}

/** The file `-` is standard input. */
export async function readBytes(file: string, what: string, maxMib: number): Promise<Buffer> {
  const tooLarge = () => new TroupeError("VALUE_TOO_LARGE", `${what} is larger than ${maxMib} MiB.`);
  if (file !== "-") announceFile(file);
  try {
    const stream = file === "-" ? process.stdin : createReadStream(file, { highWaterMark: 2 ** 20 });
    return await readAtMost(stream, maxMib * 2 ** 20, tooLarge);
  } catch (cause) {
    if (cause instanceof TroupeError) throw cause;
    const reason = reasonFor(cause, "there is no such file");
    throw new TroupeError("FILE_NOT_FOUND", `${what} cannot be read: ${reason}.`, { cause });
  }
}

/** Whole or not at all. What runs hold is private, so only the file's owner can read it. */
export async function writeWhole(file: string, content: string | Uint8Array): Promise<void> {
  const draft = `${file}.${process.pid}.tmp`;
  try {
    await writeFile(draft, content, { flush: true, mode: 0o600 });
    await rename(draft, file);
  } catch (cause) {
    await rm(draft, { force: true }).catch(() => undefined);
    const reason = reasonFor(cause, "its folder does not exist");
    throw new TroupeError("INVALID_ARGUMENT", `${file} cannot be written: ${reason}.`, { cause });
  }
}
