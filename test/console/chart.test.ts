// @module-tag slow
import { machine } from "troupe";
import { expect, test } from "vitest";
import { createMachine } from "xstate";
import { pump } from "../cli/fixtures/chart.ts";
import { line, node } from "../support/graphs.ts";
import { eventsOf } from "../support/world.ts";
import { served, useBrowser } from "./support.ts";

const visit = useBrowser();
const litOn = (page) =>
  expect.poll(() =>
    page
      .locator(".chart [aria-current]")
      .evaluateAll((states) => states.map((each) => each.getAttribute("aria-label"))),
  );

test("a chart's active states are lit, as the run goes on and at any earlier point", async () => {
  const { troupe, url } = await served([pump]);
  await troupe.call(pump, { type: "note", station: "north" });
  const actor = troupe.actor(pump, "north");
  const page = await visit(`${url}/#/runs/${encodeURIComponent(actor.id)}`);
  await litOn(page).toEqual(["idle"]);

  await troupe.call(pump, { type: "start", station: "north" });
  const running = (motor) => ["running", "running.motor", `running.motor.${motor}`, "running.lamp", "running.lamp.lit"];
  await litOn(page).toEqual(running("priming"));
  await actor.answer("q1", true);
  await litOn(page).toEqual(running("<b>full</b>"));
  expect(await page.locator(".chart").innerText()).toMatch(/scrap → scrapped[^]*invoke prime[^]*<b>full<\/b>/);

  const [first, second] = await eventsOf(actor, "machine.transition");
  for (const [seq, lit] of [
    [second.seq, running("priming")],
    [first.seq, ["idle"]],
    [1, []],
  ]) {
    await page.getByRole("slider").fill(String(seq));
    await litOn(page).toEqual(lit);
  }
});

test("a run that has moved to a new chart shows the old one in its past", async () => {
  const relay = node("relay", async (_, ctx) => {
    for (;;) ctx.send(await ctx.receive("event"));
  });
  const graphOf = (name, options = {}) =>
    line(relay, machine({ id: "lamp", logic: createMachine({ initial: name, states: { [name]: {} } }), ...options }));
  const { store, troupe, url } = await served([]);
  const old = await store.node(graphOf("on"));
  const run = troupe.run((await old.start(graphOf("on"), null)).id);
  await run.signal("event", "one");
  await expect.poll(() => eventsOf(run, "machine.transition")).toHaveLength(1);
  await old.close();
  await store.node(graphOf("lit", { version: 2, migrate: ({ context }) => ({ value: "lit", context }) }));
  await run.signal("event", "two");

  const page = await visit(`${url}/#/runs/${run.id}`);
  await litOn(page).toEqual(["lit"]);
  await page.getByRole("slider").fill(String((await eventsOf(run, "machine.transition"))[0].seq));
  await litOn(page).toEqual(["on"]);
});
