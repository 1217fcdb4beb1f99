import { createHash } from "node:crypto";
import { readFile, stat, unlink } from "node:fs/promises";
import { dirname } from "node:path";
import { syncFolder, writeWhole } from "#actors/common";
import { quote } from "#core";
import { refusal } from "../call.ts";
import { absent, type Location } from "./workspace.ts";

export type Content = Uint8Array | AsyncIterable<Uint8Array>;

/** Where file actions take effect: on the disk, or among a run's staged edits. */
export interface Files {
  read(file: Location): Promise<Uint8Array | undefined>;
  write(file: Location, content: Content): Promise<void>;
  remove(file: Location): Promise<void>;
  /** The paths that differ from the disk, each with whether it exists. */
  changes(): Promise<Map<string, boolean>>;
}

export const MAX_FILE_BYTES = 64 * 2 ** 20;

export const hashOf = (bytes: Uint8Array | undefined): string | null =>
  bytes ? createHash("sha256").update(bytes).digest("hex") : null;

/** What is known of a file, if there is one. A folder, a device or a pipe is refused. */
export async function fileStatus({ real, path }: Location) {
  const status = await stat(real).catch(absent);
  if (!status || status.isFile()) return status;
  throw refusal(
    "INVALID_INPUT",
    `${quote(path || ".")} is ${status.isDirectory() ? "a folder" : "special"}, not a file.`,
  );
}

export const disk: Files = {
  async read(file) {
    const status = await fileStatus(file);
    if (status && status.size > MAX_FILE_BYTES) {
      throw refusal("OUTPUT_TOO_LARGE", `${quote(file.path)} is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB.`);
    }
    return status && readFile(file.real);
  },

  async write(file, content) {
    await writeWhole(file.real, content, { mode: (await fileStatus(file))?.mode });
  },

  async remove({ real }) {
    await unlink(real).catch(absent);
    await syncFolder(dirname(real)).catch(absent);
  },

  changes: async () => new Map(),
};
