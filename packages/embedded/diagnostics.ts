import { accessSync, constants, existsSync, statfsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { openEmbedded, storeExists } from "./backend.ts";
import { spaceOn, storeError } from "./disk.ts";
import { Processes } from "./processes.ts";

export interface FolderDiagnostics {
  folder: string;
  exists: boolean;
  freeBytes: number;
  medium: "disk" | "memory" | "network";
  /** The ids of processes that use the store and do not answer. The store is then not opened, since that could block. */
  silent: string[];
}

/** By Linux's numbers for tmpfs and ramfs, and for NFS, SMB, CIFS, SMB2 and Ceph. */
const MEDIA = { memory: [0x01021994, 0x858458f6], network: [0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x00c36400] };

const nearestExisting = (path: string): string => (existsSync(path) ? path : nearestExisting(dirname(path)));

/** Throws if a store could not be opened or made in this folder. It makes none. */
export async function diagnoseFolder(data: string): Promise<FolderDiagnostics> {
  const folder = resolve(data);
  const exists = storeExists(folder);
  const place = nearestExisting(folder);
  try {
    accessSync(place, constants.W_OK | constants.X_OK);
    const silent = exists ? await silentOn(folder) : [];
    if (exists && silent.length === 0) {
      await (await openEmbedded({ data, warn: () => undefined, thorough: true })).close();
    }
    const type = statfsSync(place).type >>> 0;
    const medium = (["memory", "network"] as const).find((kind) => MEDIA[kind].includes(type)) ?? "disk";
    return { folder, exists, freeBytes: spaceOn(place).free, medium, silent };
  } catch (error) {
    throw storeError(folder, error);
  }
}

async function silentOn(folder: string): Promise<string[]> {
  const processes = new Processes(folder);
  return processes.silent().finally(() => processes.close());
}
