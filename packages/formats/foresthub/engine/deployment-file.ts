import { rm } from "node:fs/promises";
import { join } from "node:path";
import { isPlain, storageKey, TroupeError } from "#core";
import { joinSecrets, type Secrets, splitSecrets } from "../read/secrets.ts";
import { readJsonFile, replaceFile } from "../run/index.ts";
import type { Documents } from "./deployment.ts";

/** The deployment that an engine is to run. */
export interface DeploymentRecord {
  /** Its run's id. */
  id: string;
  documents: Documents;
  /** The run that it took over from, which a crash may have left uncancelled. */
  replaces?: string;
  /** Stands for the files that the node was booted with, and says whether this came from them. */
  boot?: { fingerprint: string; isSource: boolean };
  /** The process that last ran it. */
  pid: number;
}

const FORMAT_VERSION = 1;
/** What git must pass over: the deployment, its secrets and the workflow's memory. */
const PRIVATE_FILES = ["/deployment*.json*", "/secrets.*.json*", "/memory/"];
const OWNER_ONLY = 0o600;

/** Keeps an engine's deployment on disk. Its secrets have a file of their own, which only this user can read. */
export class DeploymentFile {
  readonly #path: string;

  /** With no folder, nothing is kept. Nodes that share one are told apart by their names. */
  constructor(
    private readonly folder: string | undefined,
    name: string | undefined,
  ) {
    this.#path = join(folder ?? "", name === undefined ? "deployment.json" : `deployment.${storageKey(name)}.json`);
  }

  #secretsOf(id: string): string {
    return join(this.folder ?? "", `secrets.${id}.json`);
  }

  async read(): Promise<DeploymentRecord | undefined> {
    const stored = this.folder === undefined ? undefined : await readJsonFile(this.#path);
    if (stored === undefined) return undefined;
    if (!isPlain(stored) || typeof stored.id !== "string" || !isPlain(stored.documents)) {
      throw new TroupeError("STORE_CORRUPT", `${this.#path} holds no deployment. Remove it, and deploy again.`);
    }
    if (stored.v !== FORMAT_VERSION) throw new TroupeError("STORE_TOO_NEW", `A newer Troupe wrote ${this.#path}.`);
    const record = stored as unknown as DeploymentRecord;
    const { inline = {}, byRef } = ((await readJsonFile(this.#secretsOf(record.id))) ?? {}) as {
      inline?: Secrets;
      byRef?: object;
    };
    const resources = joinSecrets(record.documents.resources, inline) as object | undefined;
    return { ...record, documents: { ...record.documents, resources, secrets: byRef } };
  }

  /** The secrets go first, so that no record is ever without them. */
  async write({ documents: { secrets: byRef, ...documents }, ...record }: DeploymentRecord): Promise<void> {
    if (this.folder === undefined) return;
    (await import("#embedded")).makePrivateFolder(this.folder, PRIVATE_FILES);
    const { plain: resources, secrets: inline } = splitSecrets(documents.resources);
    if (byRef ?? Object.keys(inline).length > 0) {
      await replaceFile(this.#secretsOf(record.id), JSON.stringify({ inline, byRef }), OWNER_ONLY);
    }
    const stored = { v: FORMAT_VERSION, ...record, documents: { ...documents, resources } };
    await replaceFile(this.#path, JSON.stringify(stored), OWNER_ONLY);
    if (record.replaces) await rm(this.#secretsOf(record.replaces), { force: true });
  }

  async remove(id: string): Promise<void> {
    if (this.folder === undefined) return;
    await rm(this.#path, { force: true });
    await rm(this.#secretsOf(id), { force: true });
  }
}
