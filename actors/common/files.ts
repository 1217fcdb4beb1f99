import { randomUUID } from "node:crypto";
import { mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { SerialQueue } from "#io";

/** For `catch`: turns a missing file into nothing. */
export function unlessAbsent(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
  throw error;
}

/** Makes a change to the folder's entries outlast a power cut. Windows has no way to. */
export async function syncFolder(path: string): Promise<void> {
  if (process.platform === "win32") return;
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}

/** A reader, or a power cut, finds the old content or the new, and never a part. It is first written to `draft`. */
export async function writeWhole(
  path: string,
  content: string | Uint8Array | AsyncIterable<Uint8Array>,
  { mode, draft = join(dirname(path), `.troupe-${randomUUID()}.tmp`) }: { mode?: number; draft?: string } = {},
): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const handle = await open(draft, "w", mode);
  try {
    try {
      // The umask narrows the mode, and a draft that a crash left behind keeps the one that it had.
      if (mode !== undefined) await handle.chmod(mode);
      await writeFile(handle, content);
      await handle.sync();
    } finally {
      await handle.close();
    }
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  await syncFolder(dirname(path));
}

const turns = new SerialQueue();

/** Makes this process change a file one call at a time, so that edits made at once do not undo each other. */
export const inTurn = <T>(path: string, change: () => Promise<T>): Promise<T> => turns.runFor(path, change);
