// @module-tag slow
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { openNats } from "#nats";
import { DEPLOY } from "../../scripts/nats-deployed.mjs";
import { expectToWork, managerOf, serverWith } from "../production/support.ts";

/** Enough that a consumer that pushed their descriptions would ask for flow control, which `node` may not answer. */
const OBJECTS = 6000;

test("the user node prunes a run among thousands of objects", async () => {
  const { url } = await serverWith({
    config: `${readFileSync(`${DEPLOY}nats/permissions.conf`, "utf8")}
      NODE: { publish: $TROUPE_PUBLISHES, subscribe: $TROUPE_SUBSCRIBES }
      authorization { users: [{ user: admin, password: p }, { user: node, password: p, permissions: $NODE }] }
      no_auth_user: admin`,
  });
  const login = { user: "node", password: "p" };
  const { troupe, warnings } = await expectToWork({ nats: url, ...login });
  const [{ id }] = await troupe.runs();
  const backend = await openNats({ servers: [url], ...login, warn: (text) => warnings.push(text) });
  onTestFinished(() => backend.close());
  for (let first = 0; first < OBJECTS; first += 50) {
    const hashes = Array.from({ length: 50 }, (_, offset) => `hash${first + offset}`);
    await Promise.all(hashes.map((hash) => backend.blobs.put(id, hash, Buffer.from(hash))));
  }
  await backend.blobs.put("neighbour", "kept", Buffer.from("kept"));

  expect((await troupe.prune({ olderThanMs: 0 })).removed).toEqual([id]);
  expect(await backend.blobs.list("neighbour")).toEqual(["kept"]);
  expect((await (await managerOf(url)).streams.info("OBJ_TROUPE_default")).state.messages).toBe(2);
  expect(warnings).toEqual([]);
}, 180_000);
