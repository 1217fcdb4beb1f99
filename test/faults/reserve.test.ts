import { expect, onTestFinished, test } from "vitest";
import { executor, runInline, workflow } from "#core";
import { Session, Troupe } from "#runtime";
import { openBackend } from "../support/backends.ts";
import { newStore } from "../support/stores.ts";

const logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => logger };
const echo = workflow("echo")
  .start(executor({ id: "echo", execute: (text) => text }))
  .build();

test("a prune does not spend the room that a full store keeps for it on the index", async () => {
  const backend = await openBackend(newStore("embedded").options);
  const opened = [];
  let users = 0;
  const withReserve = (work) => (users++, backend.withReserve(work).finally(() => users--));
  const index = Object.create(backend.index, {
    open: { value: () => (opened.push(users > 0 ? "in the reserve" : "outside"), backend.index.open()) },
  });
  const options = { name: "test", slots: 16, interceptors: [], runOnThread: runInline, logger: () => logger };
  const troupe = new Troupe(new Session({ backend: { ...backend, withReserve, index }, ...options }));
  onTestFinished(() => troupe.close({ graceMs: 0 }));
  const run = await troupe.start(echo, "text", { detach: true });
  await run.cancel();

  expect((await troupe.prune({ status: "cancelled" })).removed).toEqual([run.id]);
  expect(new Set(opened)).toEqual(new Set(["outside"]));
});
