import { expect } from "vitest";
import { newDomains } from "../domains/support.ts";

export const PUMP = { labels: { role: "pump" } };

/** A hub and a leaf for each name, each with a node that hosts these workflows. A board's node has its domain's name. */
export async function newBoards(hosted, names = ["north", "south"]) {
  const domains = await newDomains({ leaves: names });
  const hub = await domains.cloud(hosted);
  const startBoard = (name, own = hosted, extra = {}) =>
    domains.at(domains.leaves[names.indexOf(name)], name, own, { labels: { role: "pump", region: name }, ...extra });
  const boards = Object.fromEntries(await Promise.all(names.map(async (name) => [name, await startBoard(name)])));
  await online(hub).toEqual(["cloud", ...names]);
  return { ...domains, hub, boards, startBoard };
}

export const online = (troupe) =>
  expect.poll(async () => (await troupe.fleet()).flatMap(({ name, online }) => (online ? name : [])));

export const outboxOf = (troupe) => expect.poll(async () => (await troupe.outbox()).messages);
