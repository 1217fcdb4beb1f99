import { workflow } from "troupe";
import { expect, test } from "vitest";
import { newDomains } from "../domains/support.ts";
import { node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const pump = (version) =>
  workflow("pump", { version })
    .start(node("idle", () => null))
    .build();

const summaryOf = async (troupe) =>
  (await troupe.fleet()).map(({ domain, name, online }) => `${domain}/${name} ${online ? "online" : "offline"}`);

/** A node also hosts the keyed executors of the fixtures that other test files have loaded. */
const hosting = (version) => expect.arrayContaining([expect.objectContaining({ name: "pump", version })]);

test.for(BACKENDS)("a store remembers a node that has left, and a restarted one replaces itself, %s", async (kind) => {
  const store = newStore(kind);
  const before = Date.now();
  const first = await store.client({ name: "one", labels: { site: "north" } });
  await first.host(pump(1));
  expect(await summaryOf(first)).toEqual(["_/one online"]);
  await first.close();

  const second = await store.client({ name: "one" });
  const [gone] = await second.fleet();
  expect(gone).toMatchObject({ online: false, labels: { site: "north" }, workflows: hosting(1) });
  expect(gone.lastSeenAt).toBeGreaterThanOrEqual(before);

  await second.host(pump(2));
  expect(await second.fleet()).toMatchObject([{ online: true, workflows: hosting(2) }]);
});

test("the hub lists every board, and a board only itself", { tags: "slow" }, async () => {
  const { at, cloud, leaves } = await newDomains({ leaves: ["north", "south"] });
  const north = await at(leaves[0], "north", [pump(1)], { labels: { region: "hills" } });
  const hub = await cloud([pump(1)]);
  const south = await at(leaves[1], "south", [pump(2)]);
  await expect.poll(() => summaryOf(hub)).toEqual(["hub/cloud online", "north/north online", "south/south online"]);
  expect((await hub.fleet())[1]).toMatchObject({ labels: { region: "hills" }, outbox: { messages: 0 } });
  expect(await summaryOf(north)).toEqual(["north/north online"]);

  await south.close();
  await expect.poll(() => summaryOf(hub)).toEqual(["hub/cloud online", "north/north online", "south/south offline"]);
});
