import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { TroupeError } from "#core";
import { Link } from "./link.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** An open link to a device that can be unplugged. `told` has what the link has reported, in order. */
async function linked() {
  const told = [];
  const device = { plugged: true, tries: 0, connections: [], whileOpening: undefined };
  const activity = {
    name: "pin",
    log: { info: () => told.push("open again"), warn: (message) => told.push(message) },
    problems: { count: (name) => told.push(name) },
    health: vi.fn(),
  };
  const link = new Link(activity as never, async (lost) => {
    device.tries++;
    if (!device.plugged) throw new Error("unplugged");
    await device.whileOpening?.(lost);
    device.connections.push({ lost, close: vi.fn(async () => undefined) });
    return device.connections.at(-1);
  });
  await link.open();
  return { link, device, told, health: activity.health };
}

const broken = () => Promise.reject(new Error("broken"));

test("a lost device is tried after waits that double up to 5 s, and start again once it is back", async () => {
  const { link, device, told, health } = await linked();
  device.plugged = false;
  device.connections[0].lost(new Error("gone"));
  for (const waitMs of [100, 200, 400, 800, 1600, 3200, 5000, 5000]) {
    const before = device.tries;
    await vi.advanceTimersByTimeAsync(waitMs - 1);
    expect(device.tries).toBe(before);
    await vi.advanceTimersByTimeAsync(1);
    expect(device.tries).toBe(before + 1);
  }
  expect([link.connection, told, health.mock.lastCall]).toEqual([undefined, ["lost"], ["unplugged"]]);

  device.plugged = true;
  await vi.advanceTimersByTimeAsync(5000);
  expect([told, health.mock.lastCall]).toEqual([["lost", "open again"], [undefined]]);
  device.connections[1].lost(new Error("gone"));
  await vi.advanceTimersByTimeAsync(100);
  expect(link.connection).toBe(device.connections[2]);
});

test("a device that opens but fails its work is one outage, and each connection is closed once", async () => {
  const { link, device, told } = await linked();
  for (let count = 0; count < 3; count++) await expect(link.use(broken)).rejects.toThrow("out of reach: broken");
  expect(told).toEqual(["lost"]);
  expect(await link.use(() => 7)).toBe(7);
  expect(told).toEqual(["lost", "open again"]);
  expect(device.connections.map(({ close }) => close.mock.calls.length)).toEqual([1, 1, 1, 0]);
  expect(vi.getTimerCount()).toBe(0);
});

test("a caller's mistake loses nothing, nor keeps a reopened device down", async () => {
  const { link, told } = await linked();
  const mistake = () => Promise.reject(new TroupeError("INVALID_ARGUMENT", "Too high."));
  await expect(link.use(mistake)).rejects.toThrow("Too high.");
  expect(told).toEqual([]);
  await expect(link.use(broken)).rejects.toThrow("broken");
  await expect(link.use(mistake)).rejects.toThrow("Too high.");
  await vi.advanceTimersByTimeAsync(200);
  expect(told).toEqual(["lost", "open again"]);
});

test("a loss during the opening counts, and a late one of an earlier connection does not", async () => {
  const { link, device } = await linked();
  await expect(link.use(broken)).rejects.toThrow("broken");
  device.whileOpening = (lost) => lost(new Error("at once"));
  await link.use(() => undefined);
  await link.between(() => expect(link.connection).toBeUndefined());

  device.whileOpening = undefined;
  await link.use(() => undefined);
  device.connections[0].lost(new Error("late"));
  await link.between(() => expect(link.connection).toBe(device.connections[2]));
});

test("closing ends the retries, and closes a connection that was being opened", async () => {
  const waiting = await linked();
  await expect(waiting.link.use(broken)).rejects.toThrow("broken");
  await waiting.link.close();
  expect(vi.getTimerCount()).toBe(0);
  await expect(waiting.link.use(() => 1)).rejects.toMatchObject({ code: "CLOSED" });

  const { link, device } = await linked();
  await expect(link.use(broken)).rejects.toThrow("broken");
  let finish, closed;
  device.whileOpening = () => new Promise((resolve) => ([finish, closed] = [resolve, link.close()]));
  await vi.advanceTimersByTimeAsync(100);
  finish();
  await closed;
  expect([device.connections[1].close.mock.calls.length, link.connection]).toEqual([1, undefined]);
});
