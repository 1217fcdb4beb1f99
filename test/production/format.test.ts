import { connect } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { FORMAT_VERSION } from "#core";
import { openNats } from "#nats";
import { buried } from "../support/backends.ts";
import { cli } from "../support/processes.ts";
import { expectToWork, managerOf, opened, serverWith } from "./support.ts";

const JOURNAL = "TROUPE_default_JOURNAL";

test("opening a namespace of format 1 raises its mark, and a user who may not do that works all the same", async () => {
  const limited = `{ user: node, password: p, permissions: { publish: { deny: ["$JS.API.STREAM.UPDATE.*"] } } }`;
  const config = `authorization { users: [{ user: admin, password: p }, ${limited}] }\nno_auth_user: admin`;
  const { url: nats } = await serverWith({ config });
  await (await opened({ nats })).troupe.close();
  const { streams } = await managerOf(nats);
  await streams.update(JOURNAL, { description: "Troupe journal, format 1", max_bytes: 2 ** 30 });
  await streams.update("TROUPE_default_LATEST", { discard: "old" });
  const doctor = async () => (await cli(["doctor", "--nats", nats])).stdout;

  const { warnings } = await expectToWork({ nats, user: "node", password: "p" });
  expect(warnings).toEqual([]);
  expect(await doctor()).toContain("still marked as format 1");

  await opened({ nats });
  const description = `Troupe journal, format ${FORMAT_VERSION}`;
  expect((await streams.info(JOURNAL)).config).toMatchObject({ description, max_bytes: 2 ** 30 });
  expect((await streams.info("TROUPE_default_LATEST")).config.discard).toBe("new");
  expect(await doctor()).not.toContain("still marked");
});

test("objects in the layout of format 1 are read, listed and cleared, and the client's own store reads today's", async () => {
  const { url } = await serverWith();
  const connection = await connect({ servers: url });
  onTestFinished(() => connection.close());
  const store = await connection.jetstream().views.os("TROUPE_default");
  for (const name of ["a/old", "b/old"]) await store.putBlob({ name }, Buffer.from(name));
  const backend = await openNats({ servers: [url], warn: () => {} });
  onTestFinished(() => backend.close());
  const { blobs } = backend;

  await blobs.put("a", "new", Buffer.from("a/new"));
  expect(Buffer.from(await store.getBlob("a/new")).toString()).toBe("a/new");
  expect(Buffer.from(await blobs.get("a", "old")).toString()).toBe("a/old");
  expect((await blobs.list("a")).sort()).toEqual(["new", "old"]);
  await backend.sweep([await buried(backend, "a")]);
  expect([await blobs.list("a"), await blobs.list("b")]).toEqual([[], ["old"]]);
  // The description and the chunk of b/old.
  expect((await store.status()).streamInfo.state.messages).toBe(2);
});
