import { cron, interval, trigger } from "troupe";
import { describe, expect, test } from "vitest";
import { BACKENDS, newStore } from "../support/stores.ts";
import { newWorld } from "../support/world.ts";
import { counted, infoOf, ticksOf, triggered } from "./support.ts";

const gapsIn = (ticks) => ticks.slice(1).map((time, index) => time - ticks[index]);

describe.each(BACKENDS)("clocks, %s", (backend) => {
  test(
    "a cron trigger on three nodes fires once for each tick, also while its actor's node is killed",
    { tags: "slow" },
    async () => {
      const { troupe, nodes, startNode } = await newWorld(backend, "../triggers/fixture.mjs");
      await Promise.all([startNode(), startNode(), startNode()]);
      const ticks = () => ticksOf(troupe, "seconds");
      await expect.poll(async () => (await ticks()).length, { interval: 200 }).toBeGreaterThanOrEqual(3);
      expect((await infoOf(troupe, "seconds")).nodes).toHaveLength(3);

      const [actor] = await troupe.runs({ actors: true, workflow: "trigger:seconds:second" });
      const { node } = (await troupe.run(actor.id).history()).findLast(({ type }) => type === "run.claimed");
      await nodes.get(node).kill();
      const [first] = await ticks();
      const last = Math.ceil(Date.now() / 1000) * 1000 + 5000;
      const expected = Array.from({ length: (last - first) / 1000 + 1 }, (_, n) => first + n * 1000);
      const untilLast = async () => (await ticks()).filter((time) => time <= last);
      await expect.poll(untilLast, { interval: 200 }).toEqual(expected);
      await counted(troupe, { missed: 0, skipped: 0 }, "seconds");
    },
  );

  test("ticks that pass while no node is alive are counted, and not run", async () => {
    const store = newStore(backend);
    const flow = triggered(interval({ everyMs: 200 }));
    const client = await store.client();
    const first = await store.node(flow);
    await expect.poll(async () => (await infoOf(client)).fired).toBeGreaterThan(1);
    await first.close();
    const closedAt = Date.now();
    await expect.poll(Date.now).toBeGreaterThan(closedAt + 1000);

    const openedAt = Date.now();
    await store.node(flow);
    await expect.poll(async () => (await ticksOf(client)).at(-1)).toBeGreaterThan(openedAt + 400);
    await expect
      .poll(async () => {
        const absent = gapsIn(await ticksOf(client)).reduce((sum, gap) => sum + gap / 200 - 1, 0);
        return (await infoOf(client)).missed - absent;
      })
      .toBe(0);
    expect((await infoOf(client)).missed).toBeGreaterThanOrEqual(5);
    const ticks = await ticksOf(client);
    expect(ticks.filter((time) => time % 200 !== 0 || (time > closedAt && time < openedAt))).toEqual([]);
  });
});

describe("schedules", () => {
  const ticksBetween = (options, after, until) => cron(options).countTicks(Date.parse(after), Date.parse(until));

  test("cron follows its zone, and UTC without one", async () => {
    const hour = ["2027-07-01T06:30Z", "2027-07-01T07:00Z"];
    expect(await ticksBetween({ expression: "0 9 * * *", timezone: "Europe/Oslo" }, ...hour)).toBe(1);
    expect(await ticksBetween({ expression: "0 9 * * *" }, ...hour)).toBe(0);
    expect(await ticksBetween({ expression: " 0  7 * * *\n" }, ...hour)).toBe(1);
  });

  test("a daily time fires once on the days when the clocks change", async () => {
    const options = { expression: "30 2 * * *", timezone: "Europe/Oslo" };
    expect(await ticksBetween(options, "2027-03-27T12:00Z", "2027-03-28T12:00Z")).toBe(1);
    expect(await ticksBetween(options, "2027-10-30T12:00Z", "2027-10-31T12:00Z")).toBe(1);
  });

  test("a year of missed seconds is counted without visiting each", async () => {
    expect(await ticksBetween({ expression: "* * * * * *" }, "2027-01-01Z", "2028-01-01Z")).toBe(365 * 86_400);
    expect(await ticksBetween({ expression: "* * * * *" }, "2027-01-01T00:00:50Z", "2028-01-01T00:00:50Z")).toBe(
      365 * 1440,
    );
  });

  test.each([
    [() => cron({ expression: "61 * * * *" }), /"61 \* \* \* \*" cannot be used: .*61/],
    [() => cron({ expression: "every day" }), /"every day" cannot be used/],
    [() => cron({ expression: "" }), /"" cannot be used/],
    [() => cron({ expression: "0 0 30 2 *" }), /no date matches/],
    [() => cron({ expression: "2030-01-01T00:00:00" }), /it is a date/],
    [() => cron({ expression: "@daily", timezone: "Mars/Olympus" }), /no time zone "Mars\/Olympus"/],
    [() => cron({ expression: "@daily", timeZone: "UTC" }), /no option "timeZone"/],
    [() => cron({}), /needs an expression/],
    [() => interval({ everyMs: 0 }), /everyMs must be/],
    [() => interval({ everyMs: "1000" }), /everyMs must be/],
    [() => trigger({ id: "feed" }), /needs a listen function/],
    [() => trigger({ listen() {} }), /id must be/],
  ])("refuses %s", (make, message) => {
    expect(make).toThrow(
      expect.objectContaining({ code: "INVALID_ARGUMENT", message: expect.stringMatching(message) }),
    );
  });
});
