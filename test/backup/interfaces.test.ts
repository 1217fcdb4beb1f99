// The commands and the HTTP routes.
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { serveApi } from "troupe/server";
import { expect, test } from "vitest";
import { json } from "../cli/support.ts";
import { openBackend } from "../support/backends.ts";
import { line, node } from "../support/graphs.ts";
import { cli } from "../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { newFile } from "./support.ts";

const asker = line(
  node("asker", async (_, ctx) => [await ctx.step("draw", () => Math.random()), await ctx.receive("go")]),
);

async function storeWithRun(backend, options = {}) {
  const store = newStore(backend);
  const troupe = await store.node(asker, options);
  const run = await troupe.start(asker, 0, { id: "waits" });
  await run.settled();
  const drawn = (await run.history()).find(({ type }) => type === "step.completed").data;
  async function expectToFinishOn(target) {
    await target.host(asker);
    await target.run("waits").signal("go", "now");
    expect(await target.run("waits").output()).toEqual([drawn, "now"]);
  }
  return { store, troupe, expectToFinishOn };
}

test("troupe backup and troupe restore move a working store from embedded to NATS", async () => {
  const { store, expectToFinishOn } = await storeWithRun("embedded");
  const [file, target] = [newFile(), newStore("nats")];
  const report = await json(["backup", file, ...store.flags]);
  expect(report).toEqual({ file, runs: 1, bytes: statSync(file).size, takenAt: expect.any(Number) });
  expect(await cli(["restore", "-", ...target.flags], { input: readFileSync(file) })).toMatchObject({
    code: 0,
    stdout: `Restored 1 run or actor, as of ${new Date(report.takenAt).toISOString()}.\n`,
  });
  expect(await json(["restore", file, ...target.flags])).toMatchObject({ error: { code: "STORE_NOT_EMPTY" } });
  await expectToFinishOn(await target.client());
});

test("neither command makes a store where it fails", async () => {
  const [data, file] = [join(temporaryFolder(), "absent"), newFile()];
  expect((await json(["backup", file, "--data", data])).error.message).toMatch(/holds no store/);
  writeFileSync(file, "Troupe backup\n");
  expect(await json(["restore", file, "--data", data])).toMatchObject({ error: { code: "INVALID_BACKUP" } });
  expect(existsSync(data)).toBe(false);
});

test("over HTTP, a backup is downloaded from one server and uploaded to another, if they allow it", async () => {
  const { troupe, expectToFinishOn } = await storeWithRun("nats", { http: 0 });
  const [target, closed] = [
    await newStore("embedded").client({ http: 0 }),
    await newStore("embedded").client({ http: 0 }),
  ];
  for (const each of [troupe, target]) serveApi(each, { allowBackups: true });
  serveApi(closed);
  const post = (to, path, body = undefined) => fetch(`${to.http.url}/api/${path}`, { method: "POST", body });
  const answer = async (response) => [response.status, await response.json()];
  const refused = (status, code) => [status, { error: { code, message: expect.any(String) } }];

  const download = await post(troupe, "backup");
  expect([download.status, download.headers.get("content-type")]).toEqual([200, "application/octet-stream"]);
  const bytes = Buffer.from(await download.arrayBuffer());
  for (const path of ["backup", "restore"])
    expect(await answer(await post(closed, path, bytes))).toEqual(refused(403, "BACKUPS_FORBIDDEN"));
  expect(await answer(await post(target, "restore", bytes.subarray(0, -1)))).toEqual(refused(400, "INVALID_BACKUP"));
  expect(await answer(await post(target, "restore", bytes))).toEqual([
    200,
    { runs: 1, bytes: bytes.length, takenAt: expect.any(Number) },
  ]);
  expect(await answer(await post(target, "restore", bytes))).toEqual(refused(409, "STORE_NOT_EMPTY"));
  await expectToFinishOn(target);
});

test.each(BACKENDS)("on %s, a backup lets go of the store when its reader fails", async (backend) => {
  const store = newStore(backend);
  const troupe = await store.client();
  const { blobs } = await openBackend(store.options);
  const keys = Array.from({ length: 20 }, (_, index) => `key${String(index).padStart(2, "0")}`);
  for (const key of keys) await blobs.put("run", key, randomBytes(100_000));

  const gone = new Error("The reader has gone.");
  let written = 0;
  const target = new WritableStream({
    write: (chunk) => ((written += chunk.length) > 200_000 ? Promise.reject(gone) : undefined),
  });
  await expect(troupe.backup(target)).rejects.toBe(gone);
  // A prune would wait for a backup that still held it off.
  expect(await troupe.permit("troupe:backup", { ttlMs: 1000 })).toBeDefined();
});
