import { readdir } from "node:fs/promises";
import { resolve } from "node:path";
import { inTurn, unlessAbsent } from "#actors/common";
import { isPlain, type Logger, messageOf, quote } from "#core";
import { backoffMs, pause } from "#io";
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

export interface Write {
  run: string;
  /** The step's key, by which a repeated write counts once. */
  key: string;
}

interface Stored extends MemoryFile {
  /** The last write of each run that wrote lately, oldest first. */
  lastWrites: Write[];
  /** The mirror has not had this content. */
  unsynced?: boolean;
}

const WRITERS_KEPT = 100;
const RETRY = { firstMs: 500, longestMs: 60_000 };
const LAST_PUSH_MS = 2000;

/** Such an id names a file directly inside the folder, on any system. */
export const isSafeId = (id: string): boolean =>
  /^[^./\\:\p{Cc}][^/\\:\p{Cc}]*$/u.test(id) && Buffer.byteLength(id) <= 200;

const isWrite = (value: unknown): value is Write =>
  isPlain(value) && typeof value.run === "string" && typeof value.key === "string";

/** Throws if the file may not hold that much. */
export function changedContent(file: MemoryFile, change: (content: string) => string): string {
  const content = change(file.content);
  const [size, limit] = [Buffer.byteLength(content), file.maxSizeBytes ?? Infinity];
  if (size > limit) throw new Error(`${quote(file.label)} would have ${size} bytes, and may have ${limit}.`);
  return content;
}

/**
 * A workflow's memory files, on disk first and then in the mirror. Other runs on this node may use the same files, so
 * nothing is cached, and a file is read and replaced within one turn.
 */
export class MemoryFiles {
  readonly #pushing = new Map<string, Promise<void>>();
  readonly #closed = new AbortController();
  #isOpen = false;

  constructor(
    private readonly folder: string,
    private readonly declared: readonly MemoryFile[],
    private readonly mirror: MemoryMirror | undefined,
    private readonly log: () => Logger,
  ) {}

  #pathOf(id: string): string {
    return resolve(this.folder, `${id}.json`);
  }

  async #isEmpty(): Promise<boolean> {
    const names = (await readdir(this.folder).catch(unlessAbsent)) ?? [];
    return !names.some((name) => name.endsWith(".json"));
  }

  async #readLocal(id: string): Promise<Pick<Stored, "content" | "lastWrites" | "unsynced"> | undefined> {
    const found = await readJsonFile(this.#pathOf(id));
    if (found === undefined) return undefined;
    if (!isPlain(found) || typeof found.content !== "string") {
      throw new Error(`${this.#pathOf(id)} is no memory file: it has no content.`);
    }
    // A file may also name a single key, with no run.
    const writes: unknown[] = Array.isArray(found.lastWrites) ? found.lastWrites : [{ run: "", key: found.lastWrite }];
    return {
      content: found.content,
      lastWrites: writes.filter(isWrite),
      unsynced: found.unsynced === true || undefined,
    };
  }

  #save(file: MemoryFile & Partial<Stored>): Promise<void> {
    return replaceFile(this.#pathOf(file.id), JSON.stringify({ type: "MemoryFile", ...file }, null, 2));
  }

  /** Content is the local copy, else the workflow's. All the rest is the workflow's. */
  #using<T>(id: string, use: (file: Stored) => T): Promise<Awaited<T>> {
    return inTurn(this.#pathOf(id), async (): Promise<Awaited<T>> => {
      const file = this.#isOpen && this.declared.find((each) => each.id === id);
      if (!file) throw new Error(`There is no memory file ${quote(id)}.`);
      return await use({ ...file, lastWrites: [], ...(await this.#readLocal(id)) });
    });
  }

  /** Reads the local files, and gives the mirror's if there are none. It changes nothing. */
  async readInitial(): Promise<Pick<MemoryFile, "id" | "content">[]> {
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

  /** Makes a local copy of each file that has none: the mirror's, else the workflow's. */
  async open(mirrored: readonly Pick<MemoryFile, "id" | "content">[]): Promise<void> {
    this.#isOpen = true;
    for (const file of mirrored) {
      await inTurn(this.#pathOf(file.id), async () => {
        if (!(await this.#readLocal(file.id))) await this.#save({ label: file.id, description: "", ...file });
      });
    }
    for (const { id } of this.declared) {
      await this.#using(id, async (file) => {
        await this.#save(file);
        if (file.unsynced) this.#push(file);
      });
    }
  }

  read(id: string): Promise<MemoryFile> {
    return this.#using(id, (file) => file);
  }

  write(id: string, write: Write, change: (content: string) => string): Promise<void> {
    return this.#using(id, async (file) => {
      if (file.lastWrites.some(({ key }) => key === write.key)) return;
      const content = changedContent(file, change);
      const lastWrites = [...file.lastWrites.filter(({ run }) => run !== write.run), write].slice(-WRITERS_KEPT);
      await this.#save({ ...file, content, lastWrites, unsynced: this.mirror && true });
      this.#push(file);
    });
  }

  #push(file: MemoryFile): void {
    const { mirror } = this;
    if (mirror && !this.#pushing.has(file.id)) this.#pushing.set(file.id, this.#pushUntilSynced(mirror, file));
  }

  /** Whether the mirror is now up to date. It is not if the file changed meanwhile, even if another run pushed that. */
  async #pushOnce(mirror: MemoryMirror, id: string): Promise<boolean> {
    const { content } = await this.read(id);
    await mirror.push(id, content);
    return this.#using(id, async (file) => {
      const isSynced = file.content === content;
      await this.#save({ ...file, unsynced: !isSynced || undefined });
      // Within the turn, so that the next write starts a push of its own.
      if (isSynced) this.#pushing.delete(id);
      return isSynced;
    });
  }

  async #pushUntilSynced(mirror: MemoryMirror, { id, label }: MemoryFile): Promise<void> {
    const { signal } = this.#closed;
    for (let failures = 0; this.#isOpen;) {
      try {
        if (await this.#pushOnce(mirror, id)) return;
      } catch (error) {
        if (!this.#isOpen) break;
        this.log().warn(`The memory file ${quote(label)} is saved, but not mirrored: ${messageOf(error)}`);
        const { status } = error as { status?: unknown };
        if (status === 404 || status === 413 || signal.aborted) break;
        await pause(backoffMs(RETRY, failures++), { signal });
      }
    }
    this.#pushing.delete(id);
  }

  async #writesDone(): Promise<void> {
    for (const { id } of this.declared) await inTurn(this.#pathOf(id), async () => undefined);
  }

  /** What the mirror still lacks after a last try is pushed when the files are next opened. */
  async close(): Promise<void> {
    this.#closed.abort();
    await this.#writesDone();
    await Promise.race([Promise.all(this.#pushing.values()), pause(LAST_PUSH_MS, { ref: false })]);
    this.#isOpen = false;
    await this.#writesDone();
  }
}
