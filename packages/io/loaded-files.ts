import { channel } from "node:diagnostics_channel";
import { resolve } from "node:path";

const loading = channel("troupe.loading");

/** Says that the program is made from this file, which need not exist yet. `--watch` listens. */
export const announceFile = (path: string): void => loading.publish(resolve(path));

export const onFileAnnounced = (listener: (path: string) => void): void =>
  loading.subscribe((path) => listener(path as string));
