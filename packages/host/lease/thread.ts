// Tells the other nodes, on a connection of its own, that this one is held up by a large value and has not died.
import { workerData } from "node:worker_threads";
import { openNats } from "#nats";
import { type KeeperData, now, SINCE, UNTIL } from "./shared.ts";

const NOTICE_MS = 250;

const { nats, notice, times } = workerData as KeeperData;
const { bus } = await openNats({ ...nats, warn: () => undefined });

function announceDelay(): void {
  const time = now();
  const isHeldUp = time < Atomics.load(times, UNTIL) && time - Atomics.load(times, SINCE) >= NOTICE_MS;
  if (isHeldUp) bus.publish(notice.subject, notice.bytes);
}

announceDelay();
setInterval(announceDelay, NOTICE_MS);
