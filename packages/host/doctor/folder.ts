import { type FolderDiagnostics, diagnoseFolder } from "#embedded";
import { type Finding, findingsOf, size } from "./finding.ts";

const LITTLE_ROOM = 256 * 2 ** 20;
const { ok, warn, fail, failure } = findingsOf("store");

const MENDS = {
  STORE_CORRUPT: "Put a backup in its place, or name another folder with --data.",
  STORE_FULL: "Free some space on that disk. troupe prune lets the store use its own pages again.",
  STORE_TOO_NEW: "Upgrade Troupe to the release that wrote it.",
};

function judge({ folder, exists, freeBytes, medium, silent }: FolderDiagnostics): Finding[] {
  const elsewhere = "Name a folder on a local disk with --data or TROUPE_DATA.";
  const faults = [
    silent.length > 0 &&
      warn(
        `Process ${silent.join(", ")} uses the store in ${folder}, does not answer, and may hold its lock.`,
        `If it is suspended, wake it with kill -CONT ${silent.join(" ")}, or end it.`,
      ),
    medium === "memory" && warn(`${folder} is in memory, so its runs end when the machine stops.`, elsewhere),
    medium === "network" &&
      fail(`${folder} is on a network file system, where the store's locks do not hold.`, `${elsewhere} Or use NATS.`),
    freeBytes < LITTLE_ROOM && warn(`The disk of ${folder} has only ${size(freeBytes)} free.`, MENDS.STORE_FULL),
  ].filter((fault) => fault !== false);
  const state = exists ? `The embedded store in ${folder} opens` : `The first run will make a store in ${folder}`;
  return faults.length > 0 ? faults : [ok(`${state}, with ${size(freeBytes)} free.`)];
}

export async function checkFolder(data = ".troupe"): Promise<Finding[]> {
  if (data === ":memory:") return [warn("The store is in memory, and ends with the process.", "Name a folder.")];
  return diagnoseFolder(data).then(judge, (error: unknown) => [
    failure(error, "Let this user write to that folder and its files, or name another with --data.", MENDS),
  ]);
}
