// What a server refuses for good is an error that says why. Only STORE_UNAVAILABLE is waited out.
import { describe, expect, onTestFinished, test } from "vitest";
import { openNats } from "#nats";
import { line, pass } from "../support/graphs.ts";
import { clusterWith, errand, expectToWork, managerOf, opened, refusalOf, serverWith } from "./support.ts";

const echo = line(pass("echo"));
const refused = (code, words) => ({ code, message: expect.stringMatching(words) });

const accountWith = (limits) =>
  serverWith({
    config: `accounts { A { jetstream: { ${limits} }, users: [{ user: a, password: a }] } }\nno_auth_user: a`,
  });

async function userDenied(operation, subject) {
  const permissions = `{ ${operation}: { deny: ["${subject}"] } }`;
  const users = `{ user: a, password: a }, { user: b, password: b, permissions: ${permissions} }`;
  const { url: nats } = await serverWith({ config: `authorization { users: [${users}] }` });
  return { admin: { nats, user: "a", password: "a" }, limited: { nats, user: "b", password: "b" } };
}

async function backendOn(servers) {
  const backend = await openNats({ servers, warn: () => {} });
  onTestFinished(() => backend.close());
  return backend;
}

describe("opening is refused", () => {
  test.for([
    ["max_streams: 2", "STORE_FULL", /maximum number of streams/],
    ["max_bytes_required: true", "STORE_FAILED", /requires a stream config to have max bytes/],
  ])("by an account with %s", async ([limits, code, words]) => {
    expect(await refusalOf({ nats: (await accountWith(limits)).url })).toMatchObject(refused(code, words));
  });

  test("by a stream that has taken Troupe's subjects", async () => {
    const { url } = await serverWith();
    await (await managerOf(url)).streams.add({ name: "OTHER", subjects: ["troupe.>"] });
    expect(await refusalOf({ nats: url })).toMatchObject(refused("STORE_FAILED", /subjects overlap/));
  });
});

describe("hosting is refused", () => {
  test("by an account's limit on consumers", async () => {
    const { troupe } = await opened({ nats: (await accountWith("max_consumers: 1")).url });
    await expect(troupe.host(echo)).rejects.toMatchObject(refused("STORE_FULL", /maximum consumers/));
  });

  test.for([
    ["publish", "$JS.API.CONSUMER.CREATE.>"],
    ["publish", "$JS.API.CONSUMER.MSG.NEXT.>"],
    ["publish", "troupe.*.*.bus.>"],
    ["subscribe", "troupe.>"],
    ["publish", "troupe.*.*.presence.>"],
  ])("to a user who may not %s to %s", async ([operation, subject]) => {
    const { troupe } = await opened((await userDenied(operation, subject)).limited);
    await expect(troupe.host(echo)).rejects.toMatchObject({ code: "ACCESS_DENIED" });
  });
});

test("a listing is refused to a user who may not pull", async () => {
  const { admin, limited } = await userDenied("publish", "$JS.API.CONSUMER.MSG.NEXT.>");
  // The index takes in a few records one by one, and pulls only for more.
  for (let run = 0; run < 8; run++) await expectToWork(admin);
  await expect((await opened(limited)).troupe.runs()).rejects.toMatchObject({ code: "ACCESS_DENIED" });
});

test.for(["$O.>", "$JS.API.STREAM.CREATE.OBJ_TROUPE_default"])(
  "those who await a run hear that its large value may not be published to %s",
  async (subject) => {
    const { troupe } = await opened((await userDenied("publish", subject)).limited);
    await troupe.host(errand);
    await expect((await troupe.start(errand, 1)).result()).rejects.toMatchObject({ code: "ACCESS_DENIED" });
  },
);

test("a server that limits the size of a pull is asked for no more", async () => {
  const { url } = await serverWith({ jetstream: "limits { max_request_batch: 2 }" });
  const { troupe } = await expectToWork({ nats: url }, 1500);
  await troupe.host(echo);
  for (let n = 0; n < 4; n++) await (await troupe.start(echo, n)).result();
  expect(await troupe.runs()).toHaveLength(5);
});

test.for([
  [{ max_msg_size: 4000 }, "VALUE_TOO_LARGE", /max_msg_size/],
  [{ sealed: true }, "STORE_FAILED", /sealed/],
])("a journal with %o refuses a start", async ([settings, code, words]) => {
  const { url } = await serverWith();
  const { troupe } = await opened({ nats: url });
  await (await managerOf(url)).streams.update("TROUPE_default_JOURNAL", settings);
  await expect(troupe.start(echo, "x".repeat(8000))).rejects.toMatchObject(refused(code, words));
});

test("pruning is refused by a journal that may not be purged", async () => {
  const { url } = await serverWith();
  const { troupe } = await expectToWork({ nats: url });
  await (await managerOf(url)).streams.update("TROUPE_default_JOURNAL", { deny_purge: true });
  await expect(troupe.prune({ olderThanMs: 0 })).rejects.toMatchObject(refused("STORE_FAILED", /not permitted/));
});

describe("a deleted stream", () => {
  const deleted = refused("STORE_FAILED", /has been deleted/);
  const bytes = Buffer.from("x");
  const command = { queue: "q", run: "a", bytes };

  test.for(["a lone server", "a cluster"])(
    "is named by every request to it, on %s",
    { tags: "slow" },
    async (where) => {
      const servers = where === "a cluster" ? (await clusterWith()).urls : [(await serverWith()).url];
      const { journal, checkpoints, registers, blobs, commands } = await backendOn(servers);
      await blobs.put("a", "hash", bytes);
      const { streams } = await managerOf(servers);
      const requests = {
        OBJ_TROUPE_default: [() => blobs.get("a", "hash"), () => blobs.put("a", "other", bytes), () => blobs.list("a")],
        TROUPE_default_LATEST: [() => checkpoints.load("a"), () => registers.write("r", 0, bytes)],
        TROUPE_default_TIMERS: [() => commands.schedule(1, command), () => commands.consume("q", {})],
        TROUPE_default_COMMANDS: [() => commands.post(command), () => commands.queues("q")],
        TROUPE_default_JOURNAL: [
          () => journal.append("a", 0, bytes),
          () => journal.read("a", 0).next(),
          () => journal.latest().next(),
          () => journal.trim("a", 1),
        ],
      };
      for (const [stream, calls] of Object.entries(requests)) {
        await streams.delete(stream);
        for (const call of calls) {
          // Each server of a cluster hears of a deletion in its own time.
          if (where === "a cluster") await expect.poll(() => call().catch((error) => error)).toMatchObject(deleted);
          else await expect(call(), String(call)).rejects.toMatchObject(deleted);
        }
      }
    },
  );

  test("ends the wait for a run, and is logged by an idle node", async () => {
    const { url } = await serverWith();
    const { troupe, warnings } = await expectToWork({ nats: url });
    const run = await troupe.start(errand, 600_000);
    const waiting = (await opened({ nats: url })).troupe.run(run.id).result();
    const ended = expect(waiting).rejects.toMatchObject(deleted);
    const { streams } = await managerOf(url);
    for (const kind of ["JOURNAL", "COMMANDS"]) await streams.delete(`TROUPE_default_${kind}`);
    await ended;
    await expect.poll(() => warnings.join()).toMatch(/commands has been deleted/);
  });

  test("of presence is created again", async () => {
    const { url } = await serverWith();
    const { troupe } = await expectToWork({ nats: url });
    await (await managerOf(url)).streams.delete("TROUPE_default_PRESENCE");
    await expect.poll(() => troupe.nodes()).toHaveLength(1);
  });
});

test("an object that has lost a chunk is damaged, not awaited", async () => {
  const { url } = await serverWith();
  const { blobs } = await backendOn([url]);
  await blobs.put("a", "hash", Buffer.alloc(2 ** 21));
  await (await managerOf(url)).streams.deleteMessage("OBJ_TROUPE_default", 2);
  await expect(blobs.get("a", "hash")).rejects.toMatchObject({ code: "STORE_CORRUPT" });
});
