import { workflow } from "troupe";
import { expect, test } from "vitest";
import { HOME, IN_CLOUD, newDomains } from "../domains/support.ts";
import { node, pass } from "../support/graphs.ts";

const actorsOf = async (troupe) => (await troupe.runs({ actors: true })).map(({ workflow }) => workflow).sort();

function toCloud(name, sink) {
  const source = pass("source");
  return workflow(name, HOME).start(source).edge(source, sink).build();
}

test("erasing reaches a run's outposts once the link is back, and recalls what had not left", async () => {
  const { link, edge, cloud } = await newDomains();
  const seen = [];
  const note = (text) => (seen.push(text), text);
  const graphs = [
    toCloud("stateful", node("own", note, { ...IN_CLOUD, state: () => ({}) })),
    toCloud("stateless", node("shared", note, IN_CLOUD)),
  ];
  const [home, hub] = [await edge(graphs), await cloud(graphs)];
  for (const graph of graphs) await (await home.start(graph, `crossed ${graph.name}`, { id: graph.name })).output();
  expect(await actorsOf(hub)).toEqual(["stateful:own", "stateless:shared"]);

  link.cut();
  const waiting = async () => (await home.outbox()).messages;
  await home.start(graphs[1], "recalled", { id: "recalled" });
  const kept = await home.start(graphs[1], "kept");
  await expect.poll(async () => (await home.runs({ status: "waiting" })).length).toBe(2);
  await home.erase({ ids: ["stateful", "stateless", "recalled"] });
  expect(await actorsOf(hub)).toHaveLength(2);

  await link.mend();
  expect(await kept.output()).toBe("kept");
  await expect.poll(waiting).toBe(0);
  expect([await actorsOf(hub), seen]).toEqual([[], ["crossed stateful", "crossed stateless", "kept"]]);
  expect(await (await home.start(graphs[0], "again", { id: "stateful" })).output()).toBe("again");
});

test("a keyed actor that lives in another domain is erased there, with the messages that were on their way", async () => {
  const { link, edge, cloud } = await newDomains();
  const seen = [];
  const execute = (text, ctx) => (seen.push(text), ctx.state.push(text));
  const log = node("far-log", execute, { place: { node: "edge" }, key: () => "k", state: () => [] });
  await edge([log]);
  const home = await cloud([toCloud("other", log)]);
  expect(await home.call(log, "first")).toBe(1);
  link.cut();
  await home.send(log, "recalled");
  await home.actor(log, "k").erase();
  await home.send(log, "second");
  await link.mend();
  await expect.poll(() => seen).toEqual(["first", "second"]);
  await expect.poll(async () => (await home.outbox()).messages).toBe(0);
  expect(await home.call(log, "third")).toBe(2);
});
