import { statSync } from "node:fs";

/** How often files are looked at. Unlike the system's events, looking also works on a container's shared folder. */
export const POLL_MS = 200;

/** What a watched command tells its supervisor of each file that it loads. */
export interface LoadedFile {
  path: string;
  stamp: string;
}

/** Differs once the file has been written, replaced, made or removed. */
export function stampOf(path: string): string {
  try {
    const status = statSync(path);
    // A pipe changes by being read.
    return status.isFile() || status.isDirectory() ? `${status.ino} ${status.size} ${status.mtimeMs}` : "special";
  } catch {
    return "absent";
  }
}
