// A leader that is cut off goes on answering reads for some seconds after the others have replaced it.
import { once } from "node:events";
import { createServer } from "node:net";
import { connect } from "nats";
import { expect, onTestFinished, test, vi } from "vitest";
import { startProxy } from "../../chaos/proxy.mjs";
import { openBackend } from "../support/backends.ts";
import { line, pass } from "../support/graphs.ts";
import { clusterWith, managerOf, opened } from "./support.ts";

const JOURNAL = "TROUPE_default_JOURNAL";
const echo = line(pass("echo"));

test("a leader that has lost its quorum does not say that a run has no journal", { tags: "slow" }, async () => {
  const links = [];
  async function route(from, to, port) {
    const proxy = await startProxy(port);
    onTestFinished(() => proxy.close());
    links.push({ ends: [from, to], proxy });
    return proxy.port;
  }
  // The servers would otherwise tell each other how to reconnect around the cut.
  const deadEnd = createServer((socket) => socket.on("error", () => undefined).resume());
  await once(deadEnd.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void deadEnd.close());
  const cluster = `no_advertise: true, advertise: "127.0.0.1:${deadEnd.address().port}"`;
  let index;
  const onLog = (text, server) => /Self is new JetStream cluster metadata leader/.test(text) && (index = server);
  const { urls } = await clusterWith({ route, cluster, onLog });
  await opened({ nats: urls });

  // Any other server that is cut off stops answering once it misses the cluster's own leader.
  const operator = await connect({ servers: urls });
  onTestFinished(() => operator.close());
  const leaderOf = async (manager) => (await manager.streams.info(JOURNAL)).cluster.leader;
  const leadsBoth = async () => {
    if ((await leaderOf(await operator.jetstreamManager())) === `s${index}`) return true;
    await operator.request(`$JS.API.STREAM.LEADER.STEPDOWN.${JOURNAL}`);
  };
  await expect.poll(leadsBoth, { timeout: 120_000, interval: 500 }).toBe(true);
  const [cutOff, leader] = [index, `s${index}`];
  const stranded = await openBackend({ nats: urls[cutOff], namespace: "default" });
  const others = urls.toSpliced(cutOff, 1);
  const [{ journal }, manager] = [
    await openBackend({ nats: others[0], namespace: "default" }),
    await managerOf(others),
  ];
  expect(await stranded.journal.end("late")).toBe(0);

  for (const { ends, proxy } of links) if (ends.includes(cutOff)) proxy.cut();
  const hasAnother = async () => ![leader, undefined].includes(await leaderOf(manager).catch(() => undefined));
  await expect.poll(hasAnother, { timeout: 120_000 }).toBe(true);
  await expect.poll(() => journal.append("late", 0, Buffer.from("first"))).toBeDefined();
  await expect(stranded.journal.end("late")).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
});

test(
  "whichever read a replaced leader answers first, a run is neither unknown nor damaged",
  { tags: "slow" },
  async () => {
    const { urls } = await clusterWith();
    const { troupe } = await opened({ nats: urls });
    await troupe.host(echo);
    const large = "x".repeat(2_000_000);
    await (await troupe.start(echo, large, { id: "r" })).result();
    await troupe.close();

    const { troupe: client } = await opened({ nats: urls });
    const { streams } = await managerOf(urls);
    const none = await streams.getMessage(JOURNAL, { seq: 1_000_000 }).catch((error) => error);
    const { getMessage } = streams;
    let [reads, stale] = [0, -1];
    vi.spyOn(Object.getPrototypeOf(streams), "getMessage").mockImplementation(function (...request) {
      return reads++ === stale ? Promise.reject(none) : getMessage.apply(this, request);
    });
    const answer = () =>
      client
        .run("r")
        .status()
        .then(
          ({ output }) => (output === large ? "right" : "wrong"),
          ({ code }) => code,
        );
    expect(await answer()).toBe("right");

    const answers = new Set();
    for (stale = reads - 1; stale >= 0; stale--) {
      reads = 0;
      answers.add(await answer());
    }
    answers.delete("STORE_UNAVAILABLE");
    expect([...answers]).toEqual(["right"]);
  },
);
