import { closeSync, constants, openSync, readFileSync, statSync, writeSync } from "node:fs";
import { OWNER_ONLY, storeFileIn } from "./disk.ts";

export const markerFileIn = (folder: string): string => `${storeFileIn(folder)}-checked`;

/** Each marker overwrites the whole of the last. */
const MARKER_BYTES = 80;

/**
 * Remembers the store's file as Troupe left it, so that opening a large store need not check every page. Anything else
 * that changes the file, and a crash in the middle of a commit, leaves it with another size or time of change.
 */
export class CleanMarker {
  #file: number | undefined;

  constructor(private readonly folder: string) {}

  #current(): string {
    const { ino, size, ctimeMs } = statSync(storeFileIn(this.folder));
    return `${ino} ${size} ${ctimeMs}`.padEnd(MARKER_BYTES);
  }

  matches(): boolean {
    try {
      return readFileSync(markerFileIn(this.folder), "latin1") === this.#current();
    } catch {
      return false;
    }
  }

  renew(): void {
    try {
      this.#file ??= openSync(markerFileIn(this.folder), constants.O_WRONLY | constants.O_CREAT, OWNER_ONLY);
      writeSync(this.#file, this.#current(), 0);
    } catch {
      // Without it, the next opening only takes longer.
    }
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}
