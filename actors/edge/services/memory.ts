import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessAbsent } from "#actors/common";
import { isPlain, type Logger, messageOf, quote } from "#core";
import { readJsonFile, replaceFile } from "./files.ts";

export interface MemoryFile {
  id: string;
  label: string;
  description: string;
  content: string;
  maxSizeBytes?: number | null;
}

/** Keeps a copy of the memory files somewhere else. */
export interface MemoryMirror {
  /** Asked when the folder holds no file at all. */
  hydrate(): Promise<readonly Pick<MemoryFile, "id" | "content">[]>;
  /** Tried again until it succeeds, unless its error has a `status` of 404 or 413. */
  push(id: string, content: string): Promise<unknown>;
}

interface Stored extends MemoryFile {
  /** The key of the step that last wrote it, by which a repeated write counts once. */
  lastWrite?: string;
  /** The mirror has not had this content. */
  unsynced?: boolean;
}

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 60_000;
const LAST_PUSH_MS = 2000;

/** Such an id names a file directly inside the folder, on any system. */
export const isSafeId = (id: string): boolean =>
  /^[^./\\:\p{Cc}][^/\\:\p{Cc}]*$/u.test(id) && Buffer.byteLength(id) <= 200;

/** A workflow's memory files, on disk first and then in the mirror. */
export class MemoryFiles {
  readonly #files = new Map<string, Stored>();
  readonly #pushing = new Map<string, Promise<void>>();
  readonly #closed = new AbortController();
  #writing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly folder: string,
    private readonly declared: readonly MemoryFile[],
    private readonly mirror: MemoryMirror | undefined,
    private readonly log: () => Logger,
  ) {}

  #pathOf(id: string): string {
    return join(this.folder, `${id}.json`);
  }

  async #isEmpty(): Promise<boolean> {
    const names = (await readdir(this.folder).catch(unlessAbsent)) ?? [];
    return !names.some((name) => name.endsWith(".json"));
  }

  async #readLocal(id: string): Promise<Partial<Stored> | undefined> {
    const found = await readJsonFile(this.#pathOf(id));
    if (found === undefined || (isPlain(found) && typeof found.content === "string")) return found;
    throw new Error(`${this.#pathOf(id)} is no memory file: it has no content.`);
  }

  /** Reads the local files, and gives the mirror's if there are none. It changes nothing. */
  async survey(): Promise<Pick<MemoryFile, "id" | "content">[]> {
    for (const { id } of this.declared) await this.#readLocal(id);
    if (!this.mirror || this.declared.length === 0 || !(await this.#isEmpty())) return [];
    try {
      return (await this.mirror.hydrate()).filter(({ id }) => isSafeId(id));
    } catch (cause) {
      throw Object.assign(new Error(`The memory mirror cannot be read: ${messageOf(cause)}`, { cause }), {
        code: "SERVER_UNREACHABLE",
      });
    }
  }

  /** Content is the local copy, else the mirror's, else the workflow's. All the rest is the workflow's. */
  async open(mirrored: readonly Pick<MemoryFile, "id" | "content">[]): Promise<void> {
    for (const file of mirrored) {
      const record = { label: file.id, description: "", ...file };
      if (!(await this.#readLocal(file.id))) await this.#save(record);
    }
    for (const file of this.declared) {
      const { content = file.content, lastWrite, unsynced } = (await this.#readLocal(file.id)) ?? {};
      await this.#save({ ...file, content, lastWrite, unsynced });
      if (unsynced) this.#push(file.id);
    }
  }

  async #save(file: Stored): Promise<void> {
    await replaceFile(this.#pathOf(file.id), JSON.stringify({ type: "MemoryFile", ...file }, null, 2));
    this.#files.set(file.id, file);
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#writing.then(work);
    this.#writing = done.catch(() => undefined);
    return done;
  }

  read(id: string): Stored {
    const file = this.#files.get(id);
    if (!file) throw new Error(`There is no memory file ${quote(id)}.`);
    return file;
  }

  write(id: string, key: string, change: (content: string) => string): Promise<void> {
    return this.#inTurn(async () => {
      const file = this.read(id);
      if (file.lastWrite === key) return;
      const content = change(file.content);
      const [size, limit] = [Buffer.byteLength(content), file.maxSizeBytes ?? Infinity];
      if (size > limit) throw new Error(`${quote(file.label)} would have ${size} bytes, and may have ${limit}.`);
      await this.#save({ ...file, content, lastWrite: key, unsynced: this.mirror && true });
      this.#push(id);
    });
  }

  #push(id: string): void {
    const { mirror } = this;
    if (mirror && !this.#pushing.has(id)) this.#pushing.set(id, this.#pushUntilSynced(mirror, id));
  }

  async #pushUntilSynced(mirror: MemoryMirror, id: string): Promise<void> {
    const { signal } = this.#closed;
    let wait = FIRST_RETRY_MS;
    do {
      const file = this.read(id);
      try {
        await Promise.resolve().then(() => mirror.push(id, file.content));
        await this.#inTurn(async () => {
          if (this.#files.get(id) === file) await this.#save({ ...file, unsynced: undefined });
        });
      } catch (error) {
        this.log().warn(`The memory file ${quote(file.label)} is saved, but not mirrored: ${messageOf(error)}`);
        const { status } = error as { status?: unknown };
        if (status === 404 || status === 413 || signal.aborted) break;
        await sleep(wait, undefined, { signal }).catch(() => undefined);
        wait = Math.min(wait * 2, LONGEST_RETRY_MS);
      }
    } while (this.#files.get(id)?.unsynced);
    this.#pushing.delete(id);
  }

  /** What the mirror still lacks after a last try is pushed when the files are next opened. */
  async close(): Promise<void> {
    this.#closed.abort();
    await Promise.race([Promise.all(this.#pushing.values()), sleep(LAST_PUSH_MS, undefined, { ref: false })]);
    await this.#inTurn(async () => this.#files.clear());
  }
}
