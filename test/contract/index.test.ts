import { describe, expect, onTestFinished, test } from "vitest";
import { encodeRecord, systemClock } from "#core";
import { MemoryStore, openEmbedded } from "#embedded";
import { openNats } from "#nats";
import { newStore } from "../support/stores.ts";

const warn = () => {};
const openers = {
  embedded: ({ data } = newStore("embedded").options) => openEmbedded({ data, warn }),
  nats: ({ nats, namespace } = newStore("nats").options) => openNats({ servers: [nats], namespace, warn }),
  memory: async () => new MemoryStore(systemClock).connect(),
};

const record = (text) => encodeRecord({ text });
const hex = (bytes) => bytes && Buffer.from(bytes).toString("hex");

describe.each(Object.keys(openers))("the index of the %s back end", (name) => {
  async function connect() {
    const backend = await openers[name]();
    onTestFinished(() => backend.close());
    return backend;
  }
  const changesIn = async (view) => [...(await view.changes()).changed].map(([run, last]) => [run, hex(last)]).sort();

  test("gives each journal that has grown until a commit has taken that in", async () => {
    const { journal, index } = await connect();
    const first = await journal.append("a", 0, record("a1"));
    const second = await journal.append("a", first, record("a2"));
    await journal.append("b", 0, record("b1"));
    const view = await index.open();
    const all = (last) => [
      ["a", hex(record(last))],
      ["b", hex(record("b1"))],
    ];
    expect([await changesIn(view), await view.lagsBy(2), await view.lagsBy(50)]).toEqual([all("a2"), true, false]);

    await journal.append("a", second, record("a3"));
    expect(await view.commit(new Map([["key", record("row")]]))).toBe(true);
    expect(await changesIn(await index.open())).toEqual([["a", hex(record("a3"))]]);

    await index.clear();
    const cleared = await index.open();
    expect([await changesIn(cleared), await cleared.get(["key"])]).toEqual([all("a3"), [undefined]]);
  });

  test("takes one of two commits, and reads ranges backwards", async () => {
    const { index } = await connect();
    const keys = Array.from({ length: 900 }, (_, number) => `k ${1000 + number}`);
    const views = [await index.open(), await index.open()];
    expect(await views[0].commit(new Map(keys.map((key) => [key, record(key)])))).toBe(true);
    expect(await views[1].commit(new Map(keys.map((key) => [key, record("late")])))).toBe(false);

    const early = await index.open();
    expect(await (await index.open()).commit(new Map([["k 1499", undefined]]))).toBe(true);
    expect((await early.get(["k 1498", "k"])).map(hex)).toEqual([hex(record("k 1498")), undefined]);
    const ranges = [
      { after: "k ", before: "k 1501", limit: 3 },
      { after: "k 1896", before: "~", limit: 9 },
      { after: "l", before: "~", limit: 9 },
    ];
    expect(await (await index.open()).keys(ranges)).toEqual([
      ["k 1500", "k 1498", "k 1497"],
      ["k 1899", "k 1898", "k 1897"],
      [],
    ]);
  });
});
