// What the simulated server keeps. Each call is a request of its own, so those of different processes interleave.

function ensure(map, key, create) {
  if (!map.has(key)) map.set(key, create());
  return map.get(key);
}

const served = (link, methods) =>
  Object.fromEntries(
    Object.entries(methods).map(([name, method]) => [name, (...given) => link.request(() => method(...given))]),
  );

/** `rows` has a map for each run. */
const tableFor = (link, rows) => ({
  ...served(link, {
    put: (run, key, bytes) => void ensure(rows, run, () => new Map()).set(key, bytes),
    get: (run, key) => rows.get(run)?.get(key),
    remove: (run, key) => void rows.get(run)?.delete(key),
  }),
  async *list(only) {
    const rowsOf = (run) => [...(rows.get(run) ?? [])].map(([key, bytes]) => ({ run, key, bytes }));
    yield* await link.request(() => (only === undefined ? [...rows.keys()] : [only]).flatMap(rowsOf));
  },
});

export class Store {
  #journals = new Map();
  #checkpoints = new Map();
  #blobs = new Map();
  #registers = new Map();
  #pins = new Map();
  #receipts = new Map();
  /** As on a stream, all journals share one count. */
  #position = 0;

  constructor({ MemoryIndex }, onAppend) {
    this.index = new MemoryIndex(this.#journals);
    this.onAppend = onAppend;
  }

  /** Not a copy. */
  get contents() {
    const [journals, checkpoints, blobs, registers] = [this.#journals, this.#checkpoints, this.#blobs, this.#registers];
    return { journals, checkpoints, blobs, registers, pins: this.#pins, receipts: this.#receipts };
  }

  /** What is stored for a run, besides its last record. */
  remainsOf(run) {
    return [
      ...(this.#journals.get(run)?.length > 1 ? ["records"] : []),
      ...(this.#checkpoints.has(run) ? ["a checkpoint"] : []),
      ...(this.#blobs.get(run)?.size > 0 ? ["large values"] : []),
    ];
  }

  append(run, after, bytes, process) {
    const records = ensure(this.#journals, run, () => []);
    if ((records.at(-1)?.position ?? 0) !== after) return undefined;
    records.push({ position: ++this.#position, bytes });
    this.onAppend(run, bytes, process);
    return this.#position;
  }

  #recordsAfter(run, after) {
    return this.#journals.get(run)?.filter(({ position }) => position > after) ?? [];
  }

  #endOf(run) {
    return this.#journals.get(run)?.at(-1)?.position ?? 0;
  }

  /** Whether anything at all is stored under this key. */
  has(run) {
    const hasRows = (table) => table.get(run)?.size > 0;
    return (
      this.#endOf(run) > 0 || this.#checkpoints.has(run) || [this.#blobs, this.#receipts, this.#pins].some(hasRows)
    );
  }

  /** Each kind of thing goes in a request of its own, and only while the tombstone stands. */
  sweepFor(link, queue) {
    const sweepOne = async ({ run, end, checkpoints, registers, keepsCommands }, onDiscard) => {
      const ifBuried = (work) => link.request(() => (this.#endOf(run) === end ? work() : undefined));
      const commands = (!keepsCommands && (await ifBuried(() => queue.commandsOf(run)))) || [];
      for (const { bytes } of commands) await onDiscard?.(bytes);
      await ifBuried(() => queue.discard(run, commands));
      await ifBuried(() => checkpoints.forEach((name) => this.#checkpoints.delete(name)));
      await ifBuried(() => (this.#blobs.delete(run), this.#receipts.delete(run)));
      await ifBuried(() => registers.forEach((name) => this.#registers.delete(name)));
    };
    return async (runs, { onDiscard } = {}) => {
      const ends = await Promise.allSettled(runs.map((remains) => sweepOne(remains, onDiscard)));
      for (const { reason } of ends) if (reason) throw reason;
    };
  }

  #journalFor(link, distributed) {
    const journals = this.#journals;
    const page = (run, after, size) => link.request(() => this.#recordsAfter(run, after).slice(0, size));
    return {
      append: (run, after, bytes) =>
        link.request(() => {
          const position = this.append(run, after, bytes, link.process);
          if (position !== undefined || !distributed) return position;
          // The record in the way may be this very one, from an attempt whose answer was lost.
          const [next] = this.#recordsAfter(run, after);
          return next && Buffer.compare(next.bytes, bytes) === 0 ? next.position : undefined;
        }),
      // A read is no snapshot: the journal can grow or be trimmed between two pages.
      async *read(run, after) {
        for (let size = link.random.pick([1, 4, 64, 64]); ; size *= 8) {
          const records = await page(run, after, size);
          for (const record of records) yield record;
          if (records.length < size) return;
          after = records.at(-1).position;
        }
      },
      trim: (run, before) => link.request(() => void journals.set(run, this.#recordsAfter(run, before - 1))),
      end: (run) => link.request(() => this.#endOf(run)),
      remove: (run, end) => link.request(() => void (this.#endOf(run) === end && journals.delete(run))),
      async *latest() {
        const lasts = () =>
          [...journals].flatMap(([run, records]) => records.slice(-1).map((last) => ({ run, ...last })));
        yield* (await link.request(lasts)).sort((a, b) => a.position - b.position);
      },
    };
  }

  portsFor(link, distributed) {
    const [checkpoints, blobs, registers] = [this.#checkpoints, this.#blobs, this.#registers];
    return {
      journal: this.#journalFor(link, distributed),
      checkpoints: served(link, {
        save(run, position, bytes) {
          if ((checkpoints.get(run)?.position ?? 0) <= position) checkpoints.set(run, { position, bytes });
        },
        load: (run) => checkpoints.get(run)?.bytes,
        remove: (run, upTo) => void (checkpoints.get(run)?.position <= upTo && checkpoints.delete(run)),
      }),
      blobs: served(link, {
        put: (run, hash, bytes) =>
          void ensure(
            ensure(blobs, run, () => new Map()),
            hash,
            () => bytes,
          ),
        get: (run, hash) => blobs.get(run)?.get(hash),
        remove: (run, hash) => void blobs.get(run)?.delete(hash),
        list: (run) => [...(blobs.get(run)?.keys() ?? [])],
      }),
      index: this.index.connect((work) => link.request(work)),
      pins: tableFor(link, this.#pins),
      receipts: tableFor(link, this.#receipts),
      registers: served(link, {
        read: (name) => registers.get(name),
        write: (name, position, bytes) => {
          const isCurrent = (registers.get(name)?.position ?? 0) === position;
          if (isCurrent) registers.set(name, { position: ++this.#position, bytes });
          return isCurrent;
        },
        remove: (name, position) => void (registers.get(name)?.position === position && registers.delete(name)),
        names: (prefix) => [...registers.keys()].filter((name) => name.startsWith(prefix)),
      }),
    };
  }
}
