import { closeSync, constants, openSync, readFileSync, statSync, writeSync } from "node:fs";
import { OWNER_ONLY, storeFileIn } from "./disk.ts";

export const markerFileIn = (folder: string): string => `${storeFileIn(folder)}-checked`;

/** Each marker overwrites the whole of the last. */
const MARKER_BYTES = 80;
/** A marker after every commit would cost a tenth of a busy store's speed. */
const RENEW_EVERY_MS = 50;

/**
 * Remembers the store's file as Troupe left it, so that opening a large store need not check every page. Anything else
 * that changes the file, and a crash in the middle of a commit, leaves it with another size or time of change.
 */
export class CleanMarker {
  #file: number | undefined;
  #resting: NodeJS.Timeout | undefined;
  #isBehind = false;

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

  /** At once after a quiet time, and else in a moment. */
  renewSoon(): void {
    this.#isBehind = true;
    if (this.#resting) return;
    this.renew();
    this.#resting = setTimeout(() => {
      this.#resting = undefined;
      if (this.#isBehind) this.renewSoon();
    }, RENEW_EVERY_MS).unref();
  }

  renew(): void {
    this.#isBehind = false;
    try {
      this.#file ??= openSync(markerFileIn(this.folder), constants.O_WRONLY | constants.O_CREAT, OWNER_ONLY);
      writeSync(this.#file, this.#current(), 0);
    } catch {
      // Without it, the next opening only takes longer.
    }
  }

  close(): void {
    clearTimeout(this.#resting);
    if (this.#isBehind) this.renew();
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}
