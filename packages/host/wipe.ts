import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { checkName, checkOptions, hasCode, ignoring, messageOf, TroupeError } from "#core";
import { type BackupReport, checkBackup, randomId } from "#runtime";
import type { Host } from "./host.ts";
import type { OpenOptions } from "./open-options.ts";
import { open, serversIn } from "./open.ts";
import type { Troupe } from "./troupe.ts";

export interface WipeOptions extends OpenOptions {
  /** Goes on with a wipe that was cut short: the store gives way to what its file has. */
  resume?: boolean;
}

async function checkNoNode(troupe: Troupe): Promise<void> {
  const [node] = await troupe.nodes();
  if (node)
    throw new TroupeError(
      "STORE_IN_USE",
      `The node ${node.name} works on this store. Stop every node and client first.`,
    );
}

/** What the file lacks would be lost. And a new outbox would send again what the old one has had no receipt for. */
async function checkAtRest(troupe: Troupe): Promise<void> {
  await checkNoNode(troupe);
  if ((await troupe.outbox())?.messages)
    throw new TroupeError("STORE_IN_USE", "Messages wait for other domains. Let a node send them first.");
}

/**
 * Has NATS servers drop every removed byte now: it backs the store up to `file`, makes its streams anew, restores it, and
 * deletes the file.
 */
export async function wipeStore(host: Host, file: string, given: WipeOptions): Promise<BackupReport> {
  checkName("The file", file);
  checkOptions("wipeStore()", given, { ...host.openOptions, resume: "boolean" });
  const { resume = false, ...options } = given;
  if (options.nats === undefined)
    throw new TroupeError(
      "INVALID_ARGUMENT",
      "Only a store on NATS needs this. Erasing wipes an embedded one by itself.",
    );
  const resuming = "run the same command with --resume, or call it with resume: true";
  if (!resume && existsSync(file))
    throw new TroupeError("FILE_EXISTS", `${file} exists. Name another; or, if a wipe was cut short, ${resuming}.`);

  async function withStore<T>(work: (troupe: Troupe) => Promise<T>): Promise<T> {
    const troupe = await open(host, { ...options, triggers: false });
    return work(troupe).finally(() => troupe.close());
  }
  if (resume) await checkBackup(file);
  await withStore(async (troupe) => {
    if (resume) return checkNoNode(troupe).catch(ignoring("RESTORE_UNFINISHED"));
    await checkAtRest(troupe);
    // Any erase finishes those that were cut short, which would else go into the file.
    await troupe.erase({ ids: [randomId()] });
    await troupe.backup(file);
    await checkAtRest(troupe).catch(async (error: unknown) => {
      await rm(file);
      throw error;
    });
    await checkBackup(file);
  });
  let hasBegun = resume;
  try {
    await (await import("#nats")).renewStreams(serversIn(options.nats), options, () => (hasBegun = true));
    const report = await withStore((troupe) => troupe.restore(file));
    await rm(file);
    return report;
  } catch (cause) {
    if (!hasBegun && hasCode(cause, "ACCESS_DENIED")) return rm(file).then(() => Promise.reject(cause as Error));
    const problem = `${messageOf(cause)} The wipe is unfinished, and ${file} has the whole store: ${resuming}.`;
    throw new TroupeError(cause instanceof TroupeError ? cause.code : "STORE_FAILED", problem, { cause });
  }
}
