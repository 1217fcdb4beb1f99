import { writeSync } from "node:fs";
import { type Status, STATUS_FD } from "./job.ts";

/** For a compute process and its thread. */
export function postStatus(status: Status): void {
  try {
    writeSync(STATUS_FD, `${JSON.stringify(status)}\n`);
  } catch {
    // The node has died, and this process is about to follow.
  }
}
