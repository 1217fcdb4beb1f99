// Bad files, stores that are not empty, and restores that stop midway.
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { runInline } from "#core";
import { Session, Troupe } from "#runtime";
import { encodeBackup } from "../../packages/runtime/backup/format.ts";
import { openBackend } from "../support/backends.ts";
import { line, node } from "../support/graphs.ts";
import { storedBytes } from "../support/storage.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { failure, newFile } from "./support.ts";

const HEADING = "Troupe backup\n";
const waiter = line(node("waiter", async (input, ctx) => [input.length, await ctx.receive("go")]));

/** Of a store with three runs that wait. */
async function someBackup() {
  const source = await newStore("embedded").client();
  for (const id of ["a", "b", "c"])
    await (await source.start(waiter, id.repeat(id === "b" ? 200_000 : 1), { id })).settled();
  await source.run("c").signal("go", "early");
  await source.run("c").output();
  const file = newFile();
  await source.backup(file);
  await source.close();
  return file;
}

test("a file that is cut anywhere, changed anywhere, or no backup is refused, and nothing is written", async () => {
  const bytes = readFileSync(await someBackup());
  const store = newStore("embedded");
  const target = await store.client();
  const before = await storedBytes(store.options);
  const refuses = (content, why) =>
    expect(target.restore(Readable.from([Buffer.from(content)]))).rejects.toMatchObject(failure("INVALID_BACKUP", why));

  const places = Array.from({ length: 20 }, (_, index) => 30 + Math.floor((index * (bytes.length - 40)) / 20));
  for (const at of [5, HEADING.length, ...places, bytes.length - 8, bytes.length - 1])
    await refuses(bytes.subarray(0, at), /cut short/);
  for (const at of [...places, bytes.length - 5])
    await refuses(Buffer.from(bytes).fill(bytes[at] ^ 0xff, at, at + 1), /damaged|cut short/);
  await refuses("", /is empty/);
  await refuses(randomBytes(100), /no backup/);
  await refuses("Troupe run\n...", /no backup/);
  await refuses(Buffer.concat([bytes, bytes.subarray(HEADING.length)]), /damaged/);

  // Each record of this one is sound, but one is gone.
  const frames = gunzipSync(bytes.subarray(HEADING.length));
  await refuses(
    Buffer.concat([Buffer.from(HEADING), gzipSync(frames.subarray(8 + frames.readUInt32BE(0)))]),
    /damaged/,
  );
  const strange = encodeBackup(Readable.from([{ kind: "run", run: "a.>" }]));
  await expect(target.restore(strange)).rejects.toMatchObject(failure("INVALID_BACKUP", /damaged/));

  await expect(target.restore(newFile())).rejects.toMatchObject(failure("FILE_NOT_FOUND", /no such file/));
  await expect(target.restore(temporaryFolder())).rejects.toMatchObject(failure("FILE_NOT_FOUND", /is a folder/));
  await expect(target.restore(bytes)).rejects.toMatchObject(failure("INVALID_ARGUMENT", /path, or a stream/));
  expect([await storedBytes(store.options), await target.runs()]).toEqual([before, []]);
});

test("a backup that fails leaves the file that was there, and no other", async () => {
  const troupe = await newStore("embedded").client();
  const file = newFile();
  writeFileSync(file, "yesterday's");
  const failing = expect(troupe.backup(file)).rejects.toMatchObject({ code: "CLOSED" });
  await troupe.close();
  await failing;
  expect([readFileSync(file, "utf8"), readdirSync(dirname(file))]).toEqual(["yesterday's", ["store.backup"]]);

  const other = await newStore("embedded").client();
  await expect(other.backup(dirname(file))).rejects.toMatchObject(failure("INVALID_ARGUMENT", /is a folder/));
  await expect(other.backup(join(file, "..", "no", "file"))).rejects.toMatchObject(
    failure("INVALID_ARGUMENT", /folder does not exist/),
  );
  await expect(other.backup("")).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
});

test("letters for other domains go to a store on NATS, and an embedded one refuses them", async () => {
  const [source, target, file] = [newStore("nats"), newStore("nats"), newFile()];
  const { border } = await openBackend(source.options);
  for (const text of ["first", "second"]) await border.outbox.add("lane", Buffer.from(text));
  await (await source.client()).backup(file);
  await expect((await newStore("embedded").client()).restore(file)).rejects.toMatchObject(
    failure("INVALID_ARGUMENT", /other domains/),
  );
  await (await target.client()).restore(file);
  const { outbox } = (await openBackend(target.options)).border;
  const first = await outbox.next("lane", 0);
  expect([first, await outbox.next("lane", first.position)].map(({ bytes }) => Buffer.from(bytes).toString())).toEqual([
    "first",
    "second",
  ]);
});

test("a damaged run is copied as it is, and keeps no other from going on", async () => {
  const [source, file] = [newStore("embedded"), newFile()];
  const troupe = await source.client();
  await troupe.start(waiter, "a", { id: "sound", detach: true });
  await (await openBackend(source.options)).journal.append("damaged", 0, Buffer.from("not a record"));
  await troupe.backup(file);
  const target = await newStore("nats").client();
  await target.restore(file);
  await expect(target.run("damaged").status()).rejects.toMatchObject({ code: "STORE_CORRUPT" });
  await target.host(waiter);
  expect((await target.run("sound").settled()).status).toBe("waiting");
});

describe.each(BACKENDS)("on %s", (backend) => {
  test("a store with a run, or with a node, is refused and left as it is", async () => {
    const file = await someBackup();
    const store = newStore(backend);
    const [node, client] = [await store.node(waiter), await store.client()];
    await expect(node.restore(file)).rejects.toMatchObject(failure("STORE_NOT_EMPTY", /hosts workflows/));
    await expect(client.restore(file)).rejects.toMatchObject(failure("STORE_NOT_EMPTY", /Stop it|holds runs/));
    await client.start(waiter, "x", { id: "mine", detach: true });
    await expect(client.restore(file)).rejects.toMatchObject(failure("STORE_NOT_EMPTY", /holds runs/));
    expect((await client.runs()).map(({ id }) => id)).toEqual(["mine"]);
  });

  /** Restores with a process whose writes fail from this one on. Gives false if it has needed fewer. */
  async function stopsAt(store, file, last) {
    const ports = await openBackend(store.options);
    let writes = 0;
    const stopping = (port, ...names) =>
      Object.create(
        port,
        Object.fromEntries(
          names.map((name) => [
            name,
            { value: (...given) => (++writes >= last ? Promise.reject(new Error("Stopped")) : port[name](...given)) },
          ]),
        ),
      );
    const changed = {
      journal: stopping(ports.journal, "append"),
      registers: stopping(ports.registers, "write"),
      commands: stopping(ports.commands, "post", "schedule"),
    };
    const session = new Session({
      backend: { ...ports, ...changed },
      name: "test",
      slots: 1,
      lingerMs: 0,
      interceptors: [],
      runOnThread: runInline,
      logger: () => console,
    });
    const troupe = new Troupe(session);
    const error = await troupe.restore(file).then(
      () => undefined,
      (thrown) => thrown,
    );
    await troupe.close();
    if (error) expect(error.message).toBe("Stopped");
    return error !== undefined;
  }

  async function expectToBeMended(store, file, another) {
    const troupe = await store.client();
    for (const use of [
      () => troupe.runs(),
      () => troupe.host(waiter),
      () => troupe.run("a").status(),
      () => troupe.backup(newFile()),
    ])
      await expect(use()).rejects.toMatchObject({ code: "RESTORE_UNFINISHED" });
    await expect(troupe.restore(another)).rejects.toMatchObject(failure("STORE_NOT_EMPTY", /another backup/));

    expect(await troupe.restore(file)).toMatchObject({ runs: 3 });
    await troupe.host(waiter);
    for (const id of ["a", "b"]) await troupe.run(id).signal("go", id);
    expect(await Promise.all(["a", "b", "c"].map((id) => troupe.run(id).output()))).toEqual([
      [1, "a"],
      [200_000, "b"],
      [1, "early"],
    ]);
    await troupe.close();
  }

  test("a restore that stops midway leaves a store that refuses all else, until the same file is restored again", async () => {
    const [store, file] = [newStore(backend), await someBackup()];
    expect(await stopsAt(store, file, 5)).toBe(true);
    await expectToBeMended(store, file, await someBackup());
  });

  test("the same holds at each of its writes", { tags: "slow" }, async () => {
    const [file, another] = [await someBackup(), await someBackup()];
    let last = 2;
    for (let store = newStore(backend); await stopsAt(store, file, last); store = newStore(backend), last++)
      await expectToBeMended(store, file, another);
    expect(last).toBeGreaterThan(6);
  });
});
