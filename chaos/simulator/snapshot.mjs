// What a backup reads. An embedded store gives it a copy. A cluster goes on changing between any two of its requests.

const queuedOf = ({ at, command, ...own }) => {
  const { queue, run, bytes } = command ?? own;
  return { queue, run, bytes, ...(at !== undefined && { at }) };
};

const keysIn = (rows) => [...rows].flatMap(([run, own]) => [...own.keys()].map((key) => ({ run, key })));
const TABLES = ["blobs", "pins", "receipts"];

export async function snapshotOf({ store, queue, distributed }, link) {
  const copy = () => ({ ...structuredClone(store.contents), queued: queue.contents.map(queuedOf) });
  const contents = distributed ? store.contents : await link.request(copy);
  const { journals, checkpoints, registers } = contents;
  const ask = (work) => (distributed ? link.request(work) : Promise.resolve(work()));
  const list = (work) =>
    async function* (...given) {
      yield* await ask(() => work(...given));
    };
  const records = () => [...journals].flatMap(([run, own]) => own.map((record) => ({ run, ...record })));
  const end = () => ask(() => records().reduce((last, { position }) => Math.max(last, position), 0));
  const keysAtCut = {};
  const seen = new Set();

  async function* unseen() {
    for (;;) {
      const next = await ask(() => queue.contents.find((each) => !seen.has(each)));
      if (!next) return;
      seen.add(next);
      yield queuedOf(next);
    }
  }

  const tableOf = (kind) => ({
    keys: list(() => keysAtCut[kind] ?? keysIn(contents[kind])),
    get: (run, key) => ask(() => contents[kind].get(run)?.get(key)),
  });
  const stream = {
    end,
    async cut() {
      const position = await end();
      await ask(() => TABLES.forEach((kind) => (keysAtCut[kind] = keysIn(contents[kind]))));
      return position;
    },
    records: list((after, until) =>
      records()
        .filter(({ position }) => position > after && position <= until)
        .sort((a, b) => a.position - b.position),
    ),
  };
  const read = list((run, after) => journals.get(run)?.filter(({ position }) => position > after) ?? []);

  return {
    ...Object.fromEntries(TABLES.map((kind) => [kind, tableOf(kind)])),
    ...(distributed && { stream }),
    journal: distributed ? store.portsFor(link, true).journal : { read },
    checkpoints: { load: (run) => ask(() => checkpoints.get(run)?.bytes) },
    runs: list(() => [...journals.keys()]),
    queued: distributed ? unseen : list(() => contents.queued),
    registers: list(() => [...registers].map(([name, { bytes }]) => ({ name, bytes }))),
    close() {},
  };
}
