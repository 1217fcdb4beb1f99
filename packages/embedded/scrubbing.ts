import { fdatasyncSync, fstatSync, writeSync } from "node:fs";
import { ENTRY, type Header, KIND, need, OVERFLOW, PAGE, readAt, spansIn, type Tree, word } from "./pages.ts";

// LMDB overwrites nothing that it removes. Old bytes stay in free pages, in the gap in the middle of a page, after the end
// of a large value, and in the keys that branches keep of rows that are gone. This overwrites them in the file itself.
// Every write here leaves a page that means the same, however little of it reaches the disk or a reader.

/** One of a page's entries, by where its parts begin. */
interface Entry {
  key: number;
  value: number;
  end: number;
  /** In a branch, its child; in a leaf, the first page of a large value, if it has one. */
  page: number | undefined;
  size: number;
}

const CHUNK_BYTES = 2 ** 20;
const ZEROS = Buffer.alloc(CHUNK_BYTES);
const isBlank = (bytes: Buffer) => bytes.equals(ZEROS.subarray(0, bytes.length));
const isLeaf = (page: Buffer) => page.readUInt16LE(PAGE.flags) === KIND.leaf;

const countIn = (page: Buffer) => page.readUInt16LE(PAGE.lower) / 2;

function entryAt(page: Buffer, index: number): Entry {
  const start = PAGE.body + page.readUInt16LE(PAGE.body + 2 * index);
  const [size, flags] = [page.readUInt32LE(start + ENTRY.size), page.readUInt16LE(start + ENTRY.flags)];
  const key = start + ENTRY.key;
  const value = key + page.readUInt16LE(start + ENTRY.keyBytes);
  if (!isLeaf(page)) return { key, value, end: value, page: size + flags * 2 ** 32, size };
  if (flags === 0) return { key, value, end: value + size, page: undefined, size };
  return { key, value, end: value + OVERFLOW.end, page: word(page, value + OVERFLOW.page), size };
}

const entriesOf = (page: Buffer) => Array.from({ length: countIn(page) }, (_, index) => entryAt(page, index));

/** The keys of the first and the last row below a page. */
interface Ends {
  first: Buffer;
  last: Buffer;
}

interface Pass {
  since: number;
  marked: Set<number>;
  /** Only with the write lock: single bytes to write, by their positions in the file, once all else is on disk. */
  later: Map<number, number> | undefined;
}

/**
 * A branch's key only has to sort after `left`, the last row before it, and not after `right`, the first row below it.
 * The first byte in which those two differ settles that. So the key becomes the start of one of them, and then filling.
 * Its bytes either all grow or all shrink, so that any mix of old and new ones is a valid key too. If that first byte is
 * neither row's, it may change only after the others: this gives its index.
 */
function blankSeparator(key: Buffer, left: Buffer, right: Buffer): number | undefined {
  if (key.equals(right.subarray(0, key.length))) return undefined;
  need(left.compare(key) < 0 && key.compare(right) < 0, "its keys are out of order");
  const at = right.findIndex((byte, index) => byte !== left[index]);
  if (at < left.length && key[at] !== right[at]) {
    key.fill(0xff, at + 1);
    return key[at] === left[at] ? undefined : at;
  }
  // Not zeros, since the library takes a run of them for the end of a key.
  for (let index = at < left.length ? at + 1 : at; index < key.length; index++)
    key[index] = Math.min(key[index] as number, 1);
  return undefined;
}

/** The pages of one commit. The write lock, or a read transaction on that commit or an earlier one, must be held. */
export class Scrubber {
  constructor(
    private readonly file: number,
    readonly header: Header,
  ) {}

  #read(number: number, bytes = this.header.pageBytes): Buffer {
    const page = readAt(this.file, number * this.header.pageBytes, Buffer.allocUnsafe(bytes));
    need(
      word(page, PAGE.number) === number && word(page, PAGE.commit) <= this.header.commit,
      `page ${number} is wrong`,
    );
    return page;
  }

  #write(position: number, bytes: Buffer): void {
    for (let done = 0; done < bytes.length;)
      done += writeSync(this.file, bytes, done, bytes.length - done, position + done);
  }

  /** Overwrites what is not blank yet, up to the end of the file. */
  blank(from: number, to: number): void {
    const { pageBytes } = this.header;
    const end = Math.min(to, fstatSync(this.file).size);
    for (let at = from; at < end; at += CHUNK_BYTES) {
      const chunk = readAt(this.file, at, Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - at)));
      if (isBlank(chunk)) continue;
      // Page by page, since writing to a hole in the file would take space.
      for (let offset = 0; offset < chunk.length; offset += pageBytes) {
        const part = chunk.subarray(offset, offset + pageBytes);
        if (!isBlank(part)) this.#write(at + offset, ZEROS.subarray(0, part.length));
      }
    }
  }

  /**
   * Blanks the slack of the pages that were written after the commit `since`. A commit rewrites every page above one
   * that it changes, so older ones are passed over whole. It yields after each page.
   *
   * A writer must not see a branch's key change. Without the lock, the branches that need it are only added to
   * `marked`, with those above them; with it, the marked ones are visited too.
   */
  *scrub(since: number, marked: Set<number>, hasLock: boolean): Generator<void> {
    const later = hasLock ? new Map<number, number>() : undefined;
    for (const tree of [this.header.main, this.header.free])
      if (tree.root >= 0) yield* this.#visit(tree.root, tree, { since, marked, later });
    if (later?.size) fdatasyncSync(this.file);
    for (const [position, byte] of later ?? []) this.#write(position, Buffer.of(byte));
  }

  *#visit(number: number, tree: Tree, pass: Pass): Generator<void, Ends> {
    const page = this.#read(number);
    const ownEnds = () => ({ first: this.#endKey(page, "first"), last: this.#endKey(page, "last") });
    if (word(page, PAGE.commit) <= pass.since && !pass.marked.has(number)) return ownEnds();
    const before = Buffer.from(page);
    const { pageBytes } = this.header;
    const [lower, upper] = [PAGE.body + page.readUInt16LE(PAGE.lower), PAGE.body + page.readUInt16LE(PAGE.upper)];
    page.fill(0, lower, upper);
    let ends: Ends | undefined;

    for (const { key, value, end, page: below, size } of entriesOf(page)) {
      // Entries are padded to even sizes.
      if (end % 2 === 1) page[end] = 0;
      if (below === undefined) continue;
      if (isLeaf(page)) {
        const span = word(page, value + OVERFLOW.span);
        const isNew = word(this.#read(below, PAGE.body), PAGE.commit) > pass.since;
        if (isNew) this.blank(below * pageBytes + PAGE.body + size, (below + span) * pageBytes);
        continue;
      }
      const { first, last } = yield* this.#visit(below, tree, pass);
      // A branch's first key is never looked at, and the keys of the free pages' tree are only numbers.
      if (!ends) page.fill(0, key, value);
      else if (tree === this.header.main) {
        const blanked = Buffer.from(page.subarray(key, value));
        const at = blankSeparator(blanked, ends.last, first);
        if (at !== undefined) pass.later?.set(number * pageBytes + key + at, ends.last[at] as number);
        if (pass.later) blanked.copy(page, key);
        else if (at !== undefined || !blanked.equals(page.subarray(key, value))) pass.marked.add(number);
      }
      if (!pass.later && pass.marked.has(below)) pass.marked.add(number);
      ends = { first: ends?.first ?? first, last };
    }
    if (pass.later || isLeaf(page)) {
      if (!page.equals(before)) this.#write(number * pageBytes, page);
    } else {
      // Another process may have blanked this branch's keys since it was read, and writing it whole would put them back.
      this.blank(number * pageBytes + lower, number * pageBytes + upper);
      if (!page.equals(before.fill(0, lower, upper))) pass.marked.add(number);
    }
    yield;
    return ends ?? ownEnds();
  }

  #endKey(page: Buffer, end: keyof Ends): Buffer {
    const entry = entryAt(page, end === "first" ? 0 : countIn(page) - 1);
    return isLeaf(page) ? page.subarray(entry.key, entry.value) : this.#endKey(this.#read(entry.page ?? -1), end);
  }

  /** Each leaf of a tree, with its number. `onBranch` is told of the pages above them. */
  *#leaves({ root }: Pick<Tree, "root">, onBranch?: (number: number) => void): Generator<[number, Buffer], void, void> {
    if (root < 0) return;
    const page = this.#read(root);
    if (isLeaf(page)) return yield [root, page];
    onBranch?.(root);
    for (const { page: child = -1 } of entriesOf(page)) yield* this.#leaves({ root: child }, onBranch);
  }

  /** For each page, 1 if it was freed by the commit `upTo` or an earlier one, so that no reader of that commit needs it. */
  freePages(upTo: number): Uint8Array {
    const { free, pageBytes, lastPage } = this.header;
    const found = new Uint8Array(lastPage + 1);
    for (const [, leaf] of this.#leaves(free)) {
      for (const { key, value, end, page, size } of entriesOf(leaf)) {
        if (word(leaf, key) > upTo) return found;
        const list =
          page === undefined
            ? leaf.subarray(value, end)
            : readAt(this.file, page * pageBytes + PAGE.body, Buffer.alloc(size));
        for (const [first, span] of spansIn(list, this.header)) found.fill(1, first, first + span);
      }
    }
    return found;
  }

  /** How many pages are neither in use nor listed as free. LMDB loses one now and then, and never uses it again. */
  countLost(): number {
    const { main, free, lastPage } = this.header;
    const used = 2 + main.pages + main.overflows + free.pages + free.overflows;
    return lastPage + 1 - used - this.freePages(Infinity).reduce((sum, isFree) => sum + isFree, 0);
  }

  /** Finding them takes a look at every leaf. It yields after each, and gives their numbers. */
  *findLost(): Generator<void, number[]> {
    const known = this.freePages(Infinity).fill(1, 0, 2);
    for (const tree of [this.header.main, this.header.free]) {
      for (const [number, leaf] of this.#leaves(tree, (branch) => (known[branch] = 1))) {
        known[number] = 1;
        for (const { page, value } of entriesOf(leaf))
          if (page !== undefined) known.fill(1, page, page + word(leaf, value + OVERFLOW.span));
        yield;
      }
    }
    const lost: number[] = [];
    for (let number = known.indexOf(0); number >= 0; number = known.indexOf(0, number + 1)) lost.push(number);
    return lost;
  }
}
