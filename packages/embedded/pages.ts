import { fstatSync, readSync, writeSync } from "node:fs";
import { crc32 } from "node:zlib";
import { KEY_SUM_BYTES, keySumBefore } from "./rows.ts";

// LMDB trusts its file, and crashes or gives other rows where that is damaged. This reads the same pages with
// suspicion. The offsets are those of LMDB's data format 2, with 64-bit words, least significant byte first.

export const PAGE = { number: 0, commit: 8, flags: 18, lower: 20, upper: 22, span: 20, body: 24 };
export const KIND = { branch: 1, leaf: 2, overflow: 4, header: 8 };
const HEADER = { mark: 24, version: 28, mapBytes: 40, free: 48, main: 96, lastPage: 144, commit: 152, end: 160 };
const TREE = { pageBytes: 0, flags: 4, depth: 6, branches: 8, leaves: 16, overflows: 24, rows: 32, root: 40 };
export const ENTRY = { size: 0, flags: 4, keyBytes: 6, key: 8 };
/** What an entry holds in place of a value that lies in pages of its own. */
export const OVERFLOW = { page: 0, commit: 8, span: 16, end: 24 };
const MARK = 0xbeefc0de;
const DEEPEST = 32;
const [USED, FREE] = [1, 2];

/** Says what is wrong with the file. */
export class Damage extends Error {}

export function need(condition: boolean, problem: string): asserts condition {
  if (!condition) throw new Damage(problem);
}

export const word = (bytes: Buffer, at: number) => bytes.readUInt32LE(at) + bytes.readInt32LE(at + 4) * 2 ** 32;

export function readAt(file: number, position: number, bytes: Buffer): Buffer {
  need(readSync(file, bytes, 0, bytes.length, position) === bytes.length, "it ends too soon");
  return bytes;
}

export interface Tree {
  depth: number;
  pages: number;
  /** Those of large values, which `pages` leaves out. */
  overflows: number;
  rows: number;
  /** Below 0 if it is empty. */
  root: number;
}

export interface Header {
  pageBytes: number;
  /** Those of both trees. They never change. */
  flags: string;
  commit: number;
  lastPage: number;
  free: Tree;
  main: Tree;
}

function readHeader(file: number, number: number, position: number): Header {
  const bytes = readAt(file, position, Buffer.alloc(HEADER.end));
  const treeAt = (at: number): Tree => ({
    depth: bytes.readUInt16LE(at + TREE.depth),
    pages: word(bytes, at + TREE.branches) + word(bytes, at + TREE.leaves),
    overflows: word(bytes, at + TREE.overflows),
    rows: word(bytes, at + TREE.rows),
    root: word(bytes, at + TREE.root),
  });
  const pageBytes = bytes.readUInt32LE(HEADER.free + TREE.pageBytes);
  const [commit, lastPage] = [word(bytes, HEADER.commit), word(bytes, HEADER.lastPage)];
  const mapBytes = word(bytes, HEADER.mapBytes);
  const isMarked = bytes.readUInt32LE(HEADER.mark) === MARK && bytes.readUInt16LE(HEADER.version) === 2;
  const isPageSize = pageBytes >= 512 && pageBytes <= 2 ** 16 && (pageBytes & (pageBytes - 1)) === 0;
  const fitsMap = lastPage >= 1 && lastPage * pageBytes <= mapBytes && mapBytes < 2 ** 46;
  const isInPlace = bytes.readUInt16LE(PAGE.flags) === KIND.header && (commit === 0 || commit % 2 === number);
  need(isMarked && isPageSize && fitsMap && isInPlace, "its header is wrong");
  const flags = [HEADER.free, HEADER.main].map((at) => bytes.readUInt16LE(at + TREE.flags)).join();
  return { pageBytes, flags, commit, lastPage, free: treeAt(HEADER.free), main: treeAt(HEADER.main) };
}

/** The file begins with two headers, which commits write in turn. */
export function readHeaders(file: number): { latest: Header; previous: Header } {
  const first = readHeader(file, 0, 0);
  const second = readHeader(file, 1, first.pageBytes);
  const [latest, previous] = first.commit > second.commit ? [first, second] : [second, first];
  // A new store, and a compacted copy of one, have a header that no commit has written.
  const follows = previous.commit === 0 ? previous.lastPage === 1 : latest.commit === previous.commit + 1;
  need(follows && first.pageBytes === second.pageBytes && first.flags === second.flags, "its headers disagree");
  need(fstatSync(file).size >= 2 * first.pageBytes, "it ends too soon");
  return { latest, previous };
}

/** A list of free pages is a count and then its entries: a page, or minus the length of a run of pages and then its first, or 0. */
export function* spansIn(list: Buffer, { lastPage }: Header): Generator<[first: number, span: number]> {
  const problem = "its list of free pages is wrong";
  const count = list.length >= 8 ? word(list, 0) : -1;
  need(count >= 0 && (count + 1) * 8 <= list.length, problem);
  for (let index = 1; index <= count; index++) {
    const entry = word(list, index * 8);
    if (entry === 0) continue;
    need(entry > 0 || (index + 2) * 8 <= list.length, problem);
    const [first, span] = entry > 0 ? [entry, 1] : [word(list, ++index * 8), -entry];
    need(first >= 2 && first + span <= lastPage + 1, problem);
    yield [first, span];
  }
}

/** One pass over both trees, of the rows and of the lists of free pages. It reads no large value. */
class Inspection {
  /** For each page in the file, whether it was found in use or free. */
  readonly #states: Uint8Array;
  readonly #buffers: Buffer[] = [];
  readonly #small = Buffer.alloc(PAGE.body);
  readonly #freeLists: Buffer[] = [];
  #seen = { pages: 0, rows: 0 };
  #isFreeTree = false;
  /** The last key that was passed, and whether the next may equal it, as a leaf's first may equal its branch's. */
  readonly #lastKey = { bytes: Buffer.alloc(2 ** 16), length: 0, mayRepeat: true };

  constructor(
    private readonly file: number,
    private readonly header: Header,
  ) {
    const whole = Math.floor(fstatSync(file).size / header.pageBytes);
    this.#states = new Uint8Array(Math.min(whole, header.lastPage + 1));
  }

  run(): void {
    const { main, free } = this.header;
    for (const tree of [main, free]) {
      this.#isFreeTree = tree === free;
      this.#seen = { pages: 0, rows: 0 };
      Object.assign(this.#lastKey, { length: 0, mayRepeat: true });
      need(tree.root === -1 ? tree.depth === 0 : tree.depth > 0 && tree.depth <= DEEPEST, "its header is wrong");
      if (tree.root !== -1) this.#visit(tree.root, tree.depth);
      need(this.#seen.rows === tree.rows && this.#seen.pages === tree.pages, "rows are missing");
    }
    this.#checkFreeLists();
  }

  /** Reads the start of `span` pages that are in use. */
  #claim(number: number, span: number, kind: number, bytes: Buffer): Buffer {
    need(number >= 2 && span >= 1 && number + span <= this.#states.length, `page ${number} is missing`);
    for (let each = number; each < number + span; each++) {
      if (this.#states[each] !== 0) throw new Damage(`page ${each} is used twice`);
      this.#states[each] = USED;
    }
    readAt(this.file, number * this.header.pageBytes, bytes);
    const commit = word(bytes, PAGE.commit);
    const isInPlace = word(bytes, PAGE.number) === number && bytes.readUInt16LE(PAGE.flags) === kind;
    need(isInPlace && commit >= 0 && commit <= this.header.commit, `page ${number} is wrong`);
    return bytes;
  }

  #visit(number: number, height: number): void {
    const { pageBytes } = this.header;
    const isLeaf = height === 1;
    const buffer = (this.#buffers[height] ??= Buffer.alloc(pageBytes));
    const page = this.#claim(number, 1, isLeaf ? KIND.leaf : KIND.branch, buffer);
    const problem = `page ${number} is wrong`;
    // A page has the offsets of its entries (LMDB's "nodes") up to `lower`, and the entries from `upper` on.
    const [lower, upper] = [PAGE.body + page.readUInt16LE(PAGE.lower), PAGE.body + page.readUInt16LE(PAGE.upper)];
    need(lower > PAGE.body && lower % 2 === 0 && lower <= upper && upper <= pageBytes, problem);
    this.#seen.pages++;

    let filled = 0;
    for (let slot = PAGE.body; slot < lower; slot += 2) {
      const node = PAGE.body + page.readUInt16LE(slot);
      const key = node + ENTRY.key;
      need(node >= upper && key <= pageBytes, problem);
      const [size, flags] = [page.readUInt32LE(node + ENTRY.size), page.readUInt16LE(node + ENTRY.flags)];
      const value = key + page.readUInt16LE(node + ENTRY.keyBytes);
      const end = value + (isLeaf ? (flags === 0 ? size : OVERFLOW.end) : 0);
      need(end <= pageBytes && (!isLeaf || flags <= 1), problem);
      filled += end - node + ((end - node) % 2);
      // A branch's first key is never looked at.
      if (isLeaf || slot > PAGE.body) need(this.#comesNext(page, key, value, isLeaf), problem);
      // In a branch, the two fields together are the number of a page.
      if (!isLeaf) this.#visit(size + flags * 2 ** 32, height - 1);
      else need(this.#isSoundRow(page, key, value, size, flags === 1), problem);
    }
    need(filled === pageBytes - upper, problem);
  }

  #comesNext(page: Buffer, start: number, end: number, isLeaf: boolean): boolean {
    const last = this.#lastKey;
    const { bytes } = last;
    const length = end - start;
    let order = 0;
    if (this.#isFreeTree) {
      // These keys are the numbers of commits.
      if (length !== 8 || word(page, start) < 1 || word(page, start) > this.header.commit) return false;
      order = last.length === 0 ? 1 : word(page, start) - word(bytes, 0);
    } else {
      const common = Math.min(length, last.length);
      for (let at = 0; order === 0 && at < common; at++) order = (page[start + at] as number) - (bytes[at] as number);
      order ||= length - last.length;
    }
    if (order < 0 || (order === 0 && !last.mayRepeat)) return false;
    for (let at = 0; at < length; at++) bytes[at] = page[start + at] as number;
    last.length = length;
    last.mayRepeat = !isLeaf;
    return true;
  }

  #isSoundRow(page: Buffer, key: number, value: number, size: number, overflows: boolean): boolean {
    this.#seen.rows++;
    const position = overflows ? this.#claimOverflow(page, value, size) : undefined;
    if (this.#isFreeTree) {
      const list = Buffer.alloc(size);
      if (position === undefined) page.copy(list, 0, value);
      else readAt(this.file, position, list);
      this.#freeLists.push(list);
      return true;
    }
    const keySum = (end: number) => crc32(new Uint8Array(page.buffer, page.byteOffset + key, end - key));
    if (position !== undefined) {
      const tail = readAt(this.file, position + size - KEY_SUM_BYTES, this.#small.subarray(0, KEY_SUM_BYTES));
      const sum = keySumBefore(tail, KEY_SUM_BYTES);
      return sum === undefined || sum === keySum(value);
    }
    const sum = keySumBefore(page, value + size);
    if (sum !== undefined) return sum === keySum(value);
    // Entries are padded to even sizes, so a key's length can be wrong by one while its page still adds up.
    return [value - 1, value + 1].every((end) => {
      const shifted = end > key && end + size <= page.length ? keySumBefore(page, end + size) : undefined;
      return shifted === undefined || shifted !== keySum(end);
    });
  }

  /** Gives the value's position in the file. */
  #claimOverflow(page: Buffer, at: number, size: number): number {
    const { pageBytes, commit } = this.header;
    const [number, span] = [word(page, at + OVERFLOW.page), word(page, at + OVERFLOW.span)];
    const start = this.#claim(number, span, KIND.overflow, this.#small);
    need(start.readUInt32LE(PAGE.span) === span && PAGE.body + size <= span * pageBytes, `page ${number} is wrong`);
    need(commit > 0 && size >= KEY_SUM_BYTES, `page ${number} is wrong`);
    return number * pageBytes + PAGE.body;
  }

  #checkFreeLists(): void {
    const problem = "its list of free pages is wrong";
    let hasRepeats = false;
    for (const list of this.#freeLists) {
      for (const [first, span] of spansIn(list, this.header)) {
        // Free pages may lie past the end of a sound file.
        for (let each = first; each < Math.min(first + span, this.#states.length); each++) {
          need(this.#states[each] !== USED, problem);
          if (this.#states[each] === FREE) hasRepeats = true;
          this.#states[each] = FREE;
        }
      }
    }
    // LMDB puts up with a page that it has listed twice. One that is listed in another's place is damage.
    need(!hasRepeats || !this.#states.includes(0, 2), problem);
  }
}

/** The commit that wrote a tree's root, or 0 if that page is gone. */
function commitOfRoot(file: number, { pageBytes, main: { root } }: Header): number {
  if (root < 2 || (root + 1) * pageBytes > fstatSync(file).size) return 0;
  const page = readAt(file, root * pageBytes, Buffer.alloc(PAGE.body));
  return word(page, PAGE.number) === root ? word(page, PAGE.commit) : 0;
}

/** Throws `Damage` unless LMDB can use the file. A read transaction must keep writers off its pages meanwhile. */
export function inspect(file: number): void {
  const { latest, previous } = readHeaders(file);
  new Inspection(file, latest).run();
  // Damage to a header's number could make the previous commit pass for the latest.
  need(latest.main.root === -1 || commitOfRoot(file, previous) <= commitOfRoot(file, latest), "its headers disagree");
}

/** Adds an even number to those of both headers' commits. Nobody may have the file open. */
export function renumberCommits(file: number, by: number): void {
  const { latest, previous } = readHeaders(file);
  for (const { commit, pageBytes } of [latest, previous].filter((header) => header.commit > 0)) {
    const bytes = Buffer.alloc(8);
    bytes.writeBigUInt64LE(BigInt(commit + by));
    writeSync(file, bytes, 0, bytes.length, (commit % 2) * pageBytes + HEADER.commit);
  }
}
