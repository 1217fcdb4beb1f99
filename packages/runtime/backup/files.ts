import { type FileHandle, open, realpath, rename, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf, TroupeError } from "#core";
import { randomId } from "../ids.ts";

const OWNER_ONLY = 0o600;
const READ_BYTES = 256 * 1024;

function reasonFor(cause: unknown, ifMissing: string): string {
  const { code = "" } = cause as NodeJS.ErrnoException;
  return { ENOENT: ifMissing, EISDIR: "it is a folder", ENOSPC: "the disk is full" }[code] ?? messageOf(cause);
}

async function append(handle: FileHandle, chunks: AsyncIterable<Uint8Array>): Promise<void> {
  for await (const chunk of chunks) await handle.appendFile(chunk);
}

/** An earlier file of that name stays until the new one is whole and on disk. */
export async function writeWhole(file: string, chunks: AsyncIterable<Uint8Array>): Promise<void> {
  // A link is written through, and not replaced.
  const target = await realpath(file).catch(() => file);
  const draft = `${target}.${randomId(8)}.tmp`;
  try {
    const present = await stat(target).catch(() => undefined);
    if (present && !present.isFile()) throw new Error(present.isDirectory() ? "it is a folder" : "it is no plain file");
    const handle = await open(draft, "wx", OWNER_ONLY);
    await append(handle, chunks)
      .then(() => handle.sync())
      .finally(() => handle.close());
    await rename(draft, target);
  } catch (cause) {
    await rm(draft, { force: true }).catch(() => undefined);
    if (cause instanceof TroupeError) throw cause;
    const reason = reasonFor(cause, "its folder does not exist");
    throw new TroupeError("INVALID_ARGUMENT", `${file} cannot be written: ${reason}.`, { cause });
  }
  // The new name survives a power cut only once its folder is synced, which not every system can do.
  const folder = await open(dirname(target), "r").catch(() => undefined);
  await folder?.sync().catch(() => undefined);
  await folder?.close();
}

/** Unlike a pipeline, it fails only once its source has let go of the store. */
export async function writeStream(
  stream: WritableStream<Uint8Array>,
  chunks: AsyncIterable<Uint8Array>,
): Promise<void> {
  const writer = stream.getWriter();
  try {
    for await (const chunk of chunks) await writer.write(chunk);
    await writer.close();
  } catch (error) {
    await writer.abort(error).catch(() => undefined);
    throw error;
  }
}

/** Bytes that can be read from their start as often as needed. */
export interface Rereadable {
  bytes: number;
  read(): AsyncIterable<Uint8Array>;
  close(): Promise<void>;
}

async function rereadableOf(handle: FileHandle): Promise<Rereadable> {
  return {
    bytes: (await handle.stat()).size,
    async *read() {
      for (let position = 0; ;) {
        const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(READ_BYTES), 0, READ_BYTES, position);
        if (bytesRead === 0) return;
        position += bytesRead;
        yield buffer.subarray(0, bytesRead);
      }
    },
    close: () => handle.close(),
  };
}

/** The copy has no name, so not even a killed process leaves it behind. */
async function spool(chunks: AsyncIterable<Uint8Array>): Promise<Rereadable> {
  const file = join(tmpdir(), `troupe-restore-${randomId()}`);
  const handle = await open(file, "wx+", OWNER_ONLY);
  try {
    await rm(file);
    await append(handle, chunks);
    return await rereadableOf(handle);
  } catch (error) {
    await handle.close();
    throw error;
  }
}

/** A stream or a pipe is first copied to a temporary file. */
export async function openRereadable(source: string | AsyncIterable<Uint8Array>): Promise<Rereadable> {
  try {
    if (typeof source !== "string") return await spool(source);
    const handle = await open(source, "r");
    if ((await handle.stat()).isFile()) return await rereadableOf(handle);
    return await spool(handle.createReadStream());
  } catch (cause) {
    const [what, reason] = [
      typeof source === "string" ? source : "The backup",
      reasonFor(cause, "there is no such file"),
    ];
    throw new TroupeError("FILE_NOT_FOUND", `${what} cannot be read: ${reason}.`, { cause });
  }
}
