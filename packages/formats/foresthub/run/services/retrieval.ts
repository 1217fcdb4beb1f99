import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import type MiniSearch from "minisearch";
import { decodeText } from "#io";

export interface RetrievalQuery {
  collectionId: string;
  query: string;
  topK: number;
}

export interface Chunk {
  content: string;
  chunkId?: string;
  documentId?: string;
  score?: number;
}

/** Finds the passages that bear on a query, the best first. */
export interface Retriever {
  query(query: RetrievalQuery, options: { signal: AbortSignal }): Promise<readonly Chunk[]>;
}

type Passage = Required<Omit<Chunk, "score">>;

const DOCUMENT = /\.(md|markdown|mdx|txt|text|rst|adoc|csv|tsv|log)$/i;
const CHUNK_CHARACTERS = 1200;
const MAX_FOLDER_BYTES = 32 * 2 ** 20;

/** Links are not followed, so that nothing outside the folder is read. */
async function documentsIn(folder: string, prefix = ""): Promise<string[]> {
  const found: string[] = [];
  for (const entry of await readdir(join(folder, prefix), { withFileTypes: true })) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    if (entry.isDirectory()) found.push(...(await documentsIn(folder, `${prefix}${entry.name}/`)));
    else if (entry.isFile() && DOCUMENT.test(entry.name)) found.push(prefix + entry.name);
  }
  return found.sort();
}

/** Whole paragraphs, as many as fit. A heading begins a new chunk, and a long paragraph is cut between words. */
function chunksOf(text: string): string[] {
  const pieces = new RegExp(`\\S(?:[^]{0,${CHUNK_CHARACTERS}}(?=\\s|$)|[^]{${CHUNK_CHARACTERS}})`, "gu");
  const chunks: string[] = [];
  for (const piece of text.split(/\n\s*\n/).flatMap((paragraph) => paragraph.trim().match(pieces) ?? [])) {
    const last = chunks.at(-1);
    const fits = last !== undefined && !piece.startsWith("#") && last.length + piece.length <= CHUNK_CHARACTERS;
    chunks.push(fits ? `${chunks.pop()}\n\n${piece}` : piece);
  }
  return chunks;
}

/** Ranks the text files of a folder by their words (BM25). A collection's id is its folder. It needs no network. */
export class FolderIndex implements Retriever {
  readonly #indexes = new Map<string, { fingerprint: string; index: MiniSearch<Passage> }>();

  async #indexOf(folder: string): Promise<MiniSearch<Passage>> {
    const names = await documentsIn(folder);
    const stats = await Promise.all(names.map((name) => stat(join(folder, name))));
    const fingerprint = JSON.stringify([names, stats.map(({ size, mtimeMs }) => [size, mtimeMs])]);
    const known = this.#indexes.get(folder);
    if (known?.fingerprint === fingerprint) return known.index;
    if (stats.reduce((sum, { size }) => sum + size, 0) > MAX_FOLDER_BYTES) {
      throw new Error(`The documents in ${folder} are more than ${MAX_FOLDER_BYTES / 2 ** 20} MiB.`);
    }

    const { default: Index } = await import("minisearch");
    const index = new Index<Passage>({
      idField: "chunkId",
      fields: ["content"],
      storeFields: ["content", "documentId"],
      processTerm: (term) => term.normalize("NFKC").toLowerCase(),
    });
    for (const documentId of names) {
      const path = join(folder, documentId);
      const chunks = chunksOf(decodeText(await readFile(path), path).replace(/\r\n?/g, "\n"));
      await index.addAllAsync(chunks.map((content, at) => ({ chunkId: `${documentId}#${at}`, documentId, content })));
    }
    this.#indexes.set(folder, { fingerprint, index });
    return index;
  }

  async query({ collectionId, query, topK }: RetrievalQuery): Promise<Chunk[]> {
    const results = (await this.#indexOf(collectionId)).search(query, { prefix: (term) => term.length > 3 });
    return results.slice(0, topK).map(({ id, documentId, content, score }) => ({
      chunkId: String(id),
      documentId: String(documentId),
      content: String(content),
      score,
    }));
  }
}
