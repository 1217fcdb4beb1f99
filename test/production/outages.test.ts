import { executor, workflow } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { startProxy } from "../../chaos/proxy.mjs";
import { line, node } from "../support/graphs.ts";
import { clusterWith, errand, expectToWork, managerOf, opened, refusalOf, serverWith } from "./support.ts";

const approval = workflow("approval")
  .start(executor({ id: "ask", execute: (_, ctx) => ctx.ask("Go?") }))
  .build();

/** A start is refused while the store is away, and may be repeated under its id. */
async function expectNewRun(troupe, id) {
  await expect.poll(() => troupe.start(errand, 1500, { id }), { timeout: 60_000 }).toBeDefined();
  await expect.poll(() => troupe.run(id).output(), { timeout: 60_000 }).toBe(2_000_000);
}

test("opening rides out the loss of the journal's leader, and runs go on", { tags: "slow" }, async () => {
  const { urls, servers } = await clusterWith();
  const { troupe } = await expectToWork({ nats: urls });
  const { cluster } = await (await managerOf(urls)).streams.info("TROUPE_default_JOURNAL");
  await servers[Number(cluster.leader.slice(1))].kill();
  await expectNewRun((await opened({ nats: urls })).troupe, "second");
  expect(await troupe.run("second").output()).toBe(2_000_000);
});

test("a lost quorum is named, and a node carries on after every server has restarted", { tags: "slow" }, async () => {
  const { urls, servers } = await clusterWith();
  const { troupe } = await expectToWork({ nats: urls });
  await troupe.host(approval);
  const run = await troupe.start(approval, null);
  await run.settled();

  await Promise.all([servers[0].kill(), servers[1].kill()]);
  const lost = { code: "STORE_UNAVAILABLE", message: expect.stringContaining("quorum") };
  await expect(troupe.start(errand, 1)).rejects.toMatchObject(lost);
  await expect.poll(() => troupe.nodes().catch((error) => error)).toMatchObject(lost);
  expect(await refusalOf({ nats: urls, namespace: "other" })).toMatchObject(lost);

  await servers[2].kill();
  await Promise.all(servers.map((server) => server.start()));
  await expectNewRun(troupe, "after");
  const answer = () => run.answer("q1", "yes").catch(({ code }) => code);
  await expect.poll(answer).not.toBe("STORE_UNAVAILABLE");
  expect(await run.output()).toBe("yes");
  await expect.poll(() => troupe.nodes()).toHaveLength(1);
});

test("a node is listed again after its only server has restarted", async () => {
  const server = await serverWith();
  const { troupe, warnings } = await expectToWork({ nats: server.url });
  await server.kill();
  await server.start();
  await expect.poll(() => troupe.nodes()).toHaveLength(1);
  await expectNewRun(troupe, "after");
  expect(warnings.filter((warning) => warning.includes("Lost the connection"))).toHaveLength(1);
});

test("a server that was down at first is not forgotten", async () => {
  const servers = [await serverWith(), await serverWith()];
  const [early, late] = servers;
  await (await opened({ nats: late.url })).troupe.close();
  await late.kill();
  // The client tries the addresses in a random order.
  const clients = await Promise.all(Array.from({ length: 8 }, () => opened({ nats: [late.url, early.url] })));
  await early.kill();
  await late.start();
  for (const { troupe } of clients) await expect.poll(() => troupe.runs()).toEqual([]);
});

test("consumers that are deleted under a node come back", { tags: "slow" }, async () => {
  const { url } = await serverWith();
  const { troupe } = await expectToWork({ nats: url });
  const { consumers } = await managerOf(url);
  for (const stream of ["TROUPE_default_COMMANDS", "TROUPE_default_TIMERS"]) {
    for await (const { name } of consumers.list(stream)) await consumers.delete(stream, name);
  }
  await expectNewRun(troupe, "after");
});

test("a listing asks again while its new consumer is not yet listening, but not for ever", async () => {
  const { url } = await serverWith();
  await expectToWork({ nats: url });
  let unheard = 0;
  const link = await startProxy(Number(new URL(url).port), () => (chunk) => {
    const at = chunk.indexOf("$JS.API.CONSUMER.MSG.NEXT");
    if (at >= 0 && unheard-- > 0) chunk.write("X", at);
  });
  onTestFinished(() => link.close());
  const { troupe } = await opened({ nats: `nats://127.0.0.1:${link.port}` });

  // A listing reads through a consumer only when the index is more than a few records behind.
  const unhosted = line(node("unhosted", () => 1));
  const startMany = () => Promise.all(Array.from({ length: 100 }, () => troupe.start(unhosted)));

  await startMany();
  unheard = 2;
  expect(await troupe.runs()).toHaveLength(101);
  expect(unheard).toBeLessThan(0);
  await startMany();
  unheard = Infinity;
  await expect(troupe.runs()).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
});
