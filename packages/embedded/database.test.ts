import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { temporaryFolder } from "../../test/support/stores.ts";
import { Database } from "./database.ts";

test("a read while the store closes gives the row or is refused, and a write under way still reads", async () => {
  const db = new Database(temporaryFolder(), { present: () => true, onLongWait() {} });
  await db.write(() => db.put(["row", 1], Buffer.from("one")));
  const written = db.write(() => db.has(["row", 1]));
  let closed = false;
  const closing = db.close().then(() => (closed = true));

  const outcomes = new Set();
  const read = () => {
    try {
      outcomes.add(String(db.get(["row", 1])));
    } catch (error) {
      outcomes.add(error.code);
    }
  };
  for (let turn = 0; !closed; turn++) {
    await (turn % 100 === 0 ? nextTurn() : undefined);
    read();
  }
  await closing;
  read();
  expect(await written).toBe(true);
  expect([...outcomes]).toEqual(["one", "CLOSED"]);
});
