// @module-tag slow
import { fromActor, machine, workflow } from "troupe";
import { expect, test } from "vitest";
import { createMachine } from "xstate";
import { node } from "../support/graphs.ts";
import { newBoards, PUMP } from "./support.ts";

const BOARDS = ["east", "north", "west"];

/** A control loop that stays in the state `name`, and tells `beats` of each round with its release. */
function stationOf(release, beats, name, { graph = {}, ...options } = {}) {
  const beat = node("beat", (_, ctx) => void beats.add(`${ctx.node.name} ${release}`));
  const round = { invoke: { src: fromActor(beat) }, after: { 300: { target: name, reenter: true } } };
  const loop = machine({ id: "loop", logic: createMachine({ initial: name, states: { [name]: round } }), ...options });
  return workflow("station", { resident: PUMP, ...graph })
    .start(loop)
    .build();
}

const RENAMED = { version: 2, migrate: ({ context }) => ({ value: "pumping", context }) };

test.each([
  ["the chart's", {}],
  ["the workflow's too", { version: 2, migrate() {} }],
])(
  "a renamed state is rolled out and back, and the fleet names each loop that stops: raising %s",
  { timeout: 180_000 },
  async (_, graph) => {
    const beats = new Set();
    const releases = {
      old: stationOf("old", beats, "on"),
      careless: stationOf("careless", beats, "pumping"),
      new: stationOf("new", beats, "pumping", { ...RENAMED, graph }),
    };
    const { hub, boards, startBoard } = await newBoards([releases.old], BOARDS);
    async function deploy(release, ...names) {
      for (const name of names) {
        await boards[name].close();
        boards[name] = await startBoard(name, [releases[release]]);
      }
    }
    const stranded = async () =>
      (await hub.fleet()).flatMap(({ name, stranded = [] }) => (stranded.length > 0 ? name : []));
    /** Every board is either at work on that release, or stopped and named. */
    async function expectFleet(working) {
      beats.clear();
      await expect.poll(() => [...beats].sort(), { timeout: 60_000 }).toEqual(working);
      const stopped = BOARDS.filter((name) => !working.some((each) => each.startsWith(name)));
      await expect.poll(stranded, { timeout: 60_000 }).toEqual(stopped);
    }
    await expectFleet(["east old", "north old", "west old"]);

    await deploy("careless", "east");
    await expectFleet(["north old", "west old"]);
    expect((await boards.east.run("station@east").status()).stranded).toMatch("has a chart that cannot take the state");

    await deploy("new", "east", "north");
    await expectFleet(["east new", "north new", "west old"]);
    await deploy("new", "west");
    await deploy("old", "north");
    await expectFleet(["east new", "west new"]);
    await deploy("new", "north");
    await expectFleet(["east new", "north new", "west new"]);

    for (const name of BOARDS) {
      const types = (await boards[name].run(`station@${name}`).history()).map(({ type }) => type);
      expect(types.filter((type) => /failed|restarted/.test(type))).toEqual([]);
    }
  },
);
