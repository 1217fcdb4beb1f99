import { readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pack } from "msgpackr";
import { open } from "troupe";
import { describe, expect, onTestFinished, test } from "vitest";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { filling } from "../fixtures/cluster.mjs";
import { latch, line, node, pass } from "../support/graphs.ts";
import { CLI, ROOT, start } from "../support/processes.ts";
import { rawNats, storedBytes, withLmdb } from "../support/storage.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";

async function serverWith(options) {
  const server = await startNatsServer(options);
  onTestFinished(() => server.stop());
  return server;
}

describe("opening is refused", () => {
  test("by a server that is not there, without showing its password", async () => {
    const server = await serverWith({});
    await server.kill();
    const error = await open({ nats: server.url.replace("//", "//me:hunter2@") }).catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: "SERVER_UNREACHABLE",
      message: `Cannot reach NATS at ${server.url}: connection refused.`,
    });
  });

  test("by a server without JetStream", async () => {
    const { url } = await serverWith({ jetstream: false });
    await expect(open({ nats: url })).rejects.toMatchObject({ code: "NO_JETSTREAM" });
  });

  test("by a file that is no store, or a folder that is a file", async () => {
    const data = temporaryFolder();
    writeFileSync(join(data, "store.mdb"), "something else".repeat(1000));
    await expect(open({ data })).rejects.toMatchObject({ code: "STORE_CORRUPT" });
    await expect(open({ data: join(data, "store.mdb") })).rejects.toMatchObject({ code: "STORE_FAILED" });
    expect(readFileSync(join(data, "store.mdb"), "utf8")).toBe("something else".repeat(1000));
  });

  test.each([100, 8192, 0.5])("by a store that was cut short, to %d", async (kept) => {
    const { options, client } = newStore("embedded");
    const troupe = await client();
    await (await troupe.start(line(pass("a")), "x".repeat(100_000))).result();
    await troupe.close();
    const file = join(options.data, "store.mdb");
    const size = kept < 1 ? Math.floor(kept * statSync(file).size) : kept;
    truncateSync(file, size);
    await expect(open(options)).rejects.toMatchObject({
      code: "STORE_CORRUPT",
      message: expect.stringContaining("cut short"),
    });
    expect(statSync(file).size).toBe(size);
  });

  test.each([100, 4096])("by a store that lacks its last %d bytes, where its free pages are listed", async (lost) => {
    const { options, client } = newStore("embedded");
    const troupe = await client();
    await troupe.start(line(pass("a")), 1, { detach: true });
    await troupe.close();
    const file = join(options.data, "store.mdb");
    truncateSync(file, statSync(file).size - lost);
    const before = readFileSync(file);
    await expect(open(options)).rejects.toMatchObject({ code: "STORE_CORRUPT" });
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test.each(BACKENDS)("by a store that a newer version wrote, %s", async (backend) => {
    const { options, node } = newStore(backend);
    const troupe = await node(line(pass("a")));
    await (await troupe.start(line(pass("a")), 1)).result();
    await troupe.close();

    if (options.data) await withLmdb(options, (db) => db.put(["format"], pack({ v: 3, format: 3 })));
    else {
      const { manager, stream } = await rawNats(options);
      await manager.streams.update(stream("JOURNAL"), { description: "Troupe journal, format 3" });
    }
    const before = await storedBytes(options);
    await expect(open(options)).rejects.toMatchObject({
      code: "STORE_TOO_NEW",
      message: expect.stringContaining("format 3"),
    });
    expect(await storedBytes(options)).toBe(before);
  });
});

test("a store that ends before its last page, which is free, opens unchanged", async () => {
  const { options, client } = newStore("embedded");
  const [troupe, graph] = [await client(), line(pass("a"))];
  await (await troupe.start(graph, 1, { id: "kept" })).result();
  await troupe.close();
  const file = join(options.data, "store.mdb");
  const size = statSync(file).size;
  await withLmdb(options, async (db) => {
    await db.put(["filler"], Buffer.alloc(2 ** 20));
    await db.remove(["filler"]);
    // Later commits move what is in use back to the pages that were freed first.
    for (let count = 0; count < 10; count++) await db.put(["filler"], Buffer.of(count));
  });
  truncateSync(file, statSync(file).size - 2 ** 19);
  expect(statSync(file).size).toBeGreaterThan(size);

  const before = readFileSync(file);
  const again = await client();
  expect(readFileSync(file).equals(before)).toBe(true);
  expect(await again.run("kept").output()).toBe(1);
  expect(await (await again.start(graph, "x".repeat(2 ** 20))).output()).toHaveLength(2 ** 20);
});

describe("a full store is one clear error, and the run finishes once there is room", () => {
  const fills = (outside) => readFileSync(join(outside, "marks"), "utf8").trim().split("\n");

  test("embedded, on a small disk", { tags: "slow" }, async () => {
    const [outside, disk] = [temporaryFolder(), temporaryFolder()];
    const file = join(outside, "flow.mjs");
    writeFileSync(
      file,
      `export { filling as default } from ${JSON.stringify(join(ROOT, "test/fixtures/cluster.mjs"))};`,
    );
    // A private mount, which needs no privileges and goes with its processes.
    const script = `disk=$1; shift
      mount -t tmpfs -o size=2m none "$disk" || exit
      "$@"; echo "exit $?"
      "$@"; echo "exit $?"
      mount -o remount,size=16m "$disk"
      "$@"; echo "exit $?"`;
    const command = [
      process.execPath,
      CLI,
      "run",
      file,
      "--input",
      "60",
      "--id",
      "r",
      "--data",
      disk,
      "--params",
      JSON.stringify({ outside }),
    ];
    const { stdout, stderr } = await start("unshare", ["-Urm", "sh", "-c", script, "sh", disk, ...command]).exited;

    expect(stdout, stderr).toBe("exit 2\nexit 2\n0\nexit 0\n");
    expect(stderr.match(/STORE_FULL/g)).toHaveLength(2);
    expect(stderr).not.toMatch(/^\s+at /m);
    expect(new Set(fills(outside)).size).toBe(60);
    expect(fills(outside).length).toBeLessThanOrEqual(62);
  });

  test("on NATS, with a limited stream, repeating nothing", async () => {
    const [store, outside] = [newStore("nats"), temporaryFolder()];
    const troupe = await store.node(filling);
    const { manager, stream } = await rawNats(store.options);
    await manager.streams.update(stream("JOURNAL"), { max_bytes: 2 ** 20 });

    const run = await troupe.start(filling, 60, { params: { outside } });
    await expect(run.result()).rejects.toMatchObject({ code: "STORE_FULL" });
    await manager.streams.update(stream("JOURNAL"), { max_bytes: -1 });
    await expect.poll(async () => (await run.status()).status).toBe("done");
    expect(fills(outside)).toHaveLength(60);
  });
});

test("a signal that a full queue refuses is not said to have failed, if the owner has taken it", async () => {
  const [begun, sent] = [latch(), latch()];
  const graph = line(node("a", async (_, ctx) => (begun.open(), await sent.opened, ctx.receive("go"))));
  const store = newStore("nats");
  const run = await (await store.node(graph)).start(graph, 0);
  await begun.opened;
  const { manager, stream } = await rawNats(store.options);
  await manager.streams.update(stream("COMMANDS"), { max_msgs: 1 });

  await expect((await store.client()).run(run.id).signal("go", "far")).rejects.toMatchObject({ code: "STORE_FULL" });
  await run.signal("go", "near");
  sent.open();
  expect(await run.output()).toBe("near");
});
