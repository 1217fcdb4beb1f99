import { once } from "node:events";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { executor, workflow } from "troupe";
import { serveApi } from "troupe/server";
import { describe, expect, test } from "vitest";
import { pack } from "#core";
import { LiveQueue } from "../../packages/runtime/client/live-queue.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const ROUNDS = 40;
const PER_ROUND = 100;
/** 64 MiB in all, which is more than a reader's queue and a socket's buffers hold. */
const FILLER = "x".repeat(16 * 1024);

const chatty = workflow("chatty")
  .start(
    executor({
      id: "talk",
      async execute(_, ctx) {
        await ctx.receive("go");
        for (let round = 0; round < ROUNDS; round++) {
          await ctx.step("round", () => {
            for (let each = 0; each < PER_ROUND; each++) ctx.live("word", [round * PER_ROUND + each, FILLER]);
            // Large enough for the journal to take several pages.
            return FILLER.repeat(6);
          });
        }
      },
    }),
  )
  .build();

/** Every stored event is there, and every live one either is or has been counted where it would have been. */
async function expectAccountedFor(run, events) {
  const stored = events.filter(({ type }) => type !== "live").map(({ seq }) => seq);
  expect(stored).toEqual((await run.history()).map(({ seq }) => seq));
  let [next, dropped] = [0, 0];
  for (const { type, name, data } of events) {
    if (name === "troupe.dropped") [next, dropped] = [next + data.count, dropped + data.count];
    else if (type === "live") expect(data[0]).toBe(next++);
  }
  expect(next).toBe(ROUNDS * PER_ROUND);
  return dropped;
}

describe.each(BACKENDS)("a reader that stops, %s", (backend) => {
  async function waitingRun() {
    const troupe = await newStore(backend).node(chatty, { http: 0 });
    serveApi(troupe, { workflows: [chatty] });
    const run = await troupe.start(chatty, 0);
    await run.settled();
    return { troupe, run, finish: async () => (await run.signal("go"), run.result()) };
  }

  test("is kept 16 MiB of live events, told of the rest, and given all stored ones", async () => {
    const { run, finish } = await waitingRun();
    const stream = run.events();
    const events = [(await stream.next()).value];
    await finish();
    for await (const event of stream) events.push(event);
    const kept = ROUNDS * PER_ROUND - (await expectAccountedFor(run, events));
    expect(kept).toBeGreaterThan(900);
    expect(kept).toBeLessThanOrEqual(1024);
  });

  test("over HTTP is treated the same", { tags: "slow" }, async () => {
    const { troupe, run, finish } = await waitingRun();
    const [response] = await once(get(`${troupe.http.url}/api/runs/${run.id}/events`), "response");
    await once(response, "readable");
    await finish();
    const events = [...(await text(response)).matchAll(/^data: (.*)/gm)].map(([, json]) => JSON.parse(json));
    expect(await expectAccountedFor(run, events)).toBeGreaterThan(0);
  });
});

test("live events that were lost on their way are counted too", () => {
  const queue = new LiveQueue();
  for (const [source, number] of [
    ["a", 7],
    ["b", 1],
    ["a", 10],
    ["b", 2],
  ]) {
    queue.add({ type: "live", executor: "e", name: source + number, data: pack(0, "data"), at: 0, source, number });
  }
  const taken = Array.from({ length: 5 }, () => queue.take(0));
  expect(taken.map(({ name }) => name)).toEqual(["a7", "b1", "troupe.dropped", "a10", "b2"]);
  expect(taken[2].data).toEqual(pack({ count: 2 }, "data"));
});
