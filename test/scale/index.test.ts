import { describe, expect, onTestFinished, test, vi } from "vitest";
import { executor, runInline, workflow } from "#core";
import { openEmbedded } from "#embedded";
import { openNats } from "#nats";
import { Session, Troupe } from "#runtime";
import { BACKENDS, newStore } from "../support/stores.ts";

const graph = workflow("job")
  .start(executor({ id: "work", execute: () => 1 }))
  .build();
const warn = () => {};

/** A client whose back end the test can watch and break. */
async function clientOf({ data, nats, namespace }) {
  const backend = await (data ? openEmbedded({ data, warn }) : openNats({ servers: [nats], namespace, warn }));
  const options = { name: "client", slots: 1, lingerMs: 0, interceptors: [], runOnThread: runInline };
  const troupe = new Troupe(new Session({ backend, ...options, logger: () => console }));
  onTestFinished(() => troupe.close());
  return { backend, troupe };
}

const fill = (troupe, count) =>
  Promise.all(
    Array.from({ length: count }, (_, n) =>
      troupe.start(graph, n, { detach: true, tags: { rare: String(n === 7), all: "yes" } }),
    ),
  );

describe.each(BACKENDS)("the index, on %s,", (name) => {
  test("reads no journal, and only the rows that it gives", async () => {
    const { backend, troupe } = await clientOf(newStore(name).options);
    await fill(troupe, 300);
    expect(await troupe.count()).toBe(300);
    const journals = [vi.spyOn(backend.journal, "read"), vi.spyOn(backend.journal, "latest")];
    let rows = 0;
    const open = backend.index.open.bind(backend.index);
    backend.index.open = async () => {
      const view = await open();
      return { ...view, get: (keys) => ((rows += keys.length), view.get(keys)) };
    };
    expect(await troupe.runs({ status: "running", limit: 5 })).toHaveLength(5);
    expect(await troupe.runs({ tags: { all: "yes", rare: "true" }, limit: 5 })).toHaveLength(1);
    expect([await troupe.count({ workflow: graph }), await troupe.prune()]).toMatchObject([300, { trimmed: [] }]);
    // Counting reads a row for each of the six statuses.
    expect([rows, ...journals.map((spy) => spy.mock.calls.length)]).toEqual([12, 0, 0]);
  });

  test("is right when several update it at once, after an update that failed, and after damage", async () => {
    const { options } = newStore(name);
    const clients = [await clientOf(options), await clientOf(options), await clientOf(options)];
    const [{ backend, troupe }] = clients;
    const counts = () => Promise.all(clients.map((client) => client.troupe.count()));
    await fill(troupe, 100);
    expect(await counts()).toEqual([100, 100, 100]);

    await fill(troupe, 20);
    const view = await backend.index.open();
    vi.spyOn(backend.index, "open").mockResolvedValueOnce({ ...view, commit: () => Promise.reject(new Error("Cut.")) });
    await expect(troupe.count()).rejects.toThrow("Cut.");
    expect(await counts()).toEqual([120, 120, 120]);

    const [{ id }] = await troupe.runs({ limit: 1 });
    await (await backend.index.open()).commit(new Map([[`run ${id}`, Buffer.from("damaged")]]));
    expect([(await troupe.runs()).length, await counts()]).toEqual([120, [120, 120, 120]]);
  });
});
