// What a run asks of JetStream, as the server sees it.
import { describe, expect, test } from "vitest";
import { openBackend } from "../support/backends.ts";
import { line, pass } from "../support/graphs.ts";
import { rawNats } from "../support/storage.ts";
import { newStore } from "../support/stores.ts";

/** Gives a function that tells how many messages have gone to these subjects. */
async function counting(connection, subjects) {
  const subscription = connection.subscribe(subjects, { callback: () => undefined });
  await connection.flush();
  return () => connection.flush().then(() => subscription.getReceived());
}

describe("reading a journal", () => {
  test.each([
    { records: 0, known: 0, requests: 1 },
    { records: 1, known: 0, requests: 1 },
    { records: 4, known: 0, requests: 4 },
    { records: 4, known: 3, requests: 1 },
    { records: 4, known: 4, requests: 1 },
  ])("of $records records, past the first $known, takes $requests requests", async ({ records, known, requests }) => {
    const { options } = newStore("nats");
    const { journal } = await openBackend(options);
    const positions = [0];
    for (let n = 0; n < records; n++) {
      await journal.append(`other${n}`, 0, Buffer.from("between"));
      positions.push(await journal.append("run", positions.at(-1), Buffer.from([n])));
    }
    const { connection, stream } = await rawNats(options);
    const made = await counting(connection, `$JS.API.DIRECT.GET.${stream("JOURNAL")}`);

    const read = [];
    for await (const { position } of journal.read("run", positions[known])) read.push(position);
    expect([read, await made()]).toEqual([positions.slice(known + 1), requests]);
  });
});

test("a node's own run takes one command, one record to start and claim it, and one for each step", async () => {
  const graph = line(pass("a"), pass("b"));
  const store = newStore("nats");
  const troupe = await store.node(graph);
  expect(await (await troupe.start(graph, 1)).output()).toBe(1);

  const { manager, stream } = await rawNats(store.options);
  const [commands, journal] = await Promise.all(
    ["COMMANDS", "JOURNAL"].map((kind) => manager.streams.info(stream(kind), { subjects_filter: ">" })),
  );
  const records = Object.entries(journal.state.subjects).filter(([subject]) => !subject.includes("=reserve"));
  expect([commands.state.last_seq, records.map(([, count]) => count)]).toEqual([1, [3]]);
});
