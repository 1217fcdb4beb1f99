import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";

const GRACE_MS = 10_000;

function proc(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8").split("\0");
  } catch {
    return [];
  }
}

/**
 * Marks all processes that are started from now on, however deep. The function that it gives fails the test run if
 * one of them outlives it. Only Linux shows another process's environment.
 */
export function watchForLeftovers() {
  process.env.TROUPE_TEST_RUN = randomUUID();
  const mark = `TROUPE_TEST_RUN=${process.env.TROUPE_TEST_RUN}`;
  const marked = () =>
    (existsSync("/proc") ? readdirSync("/proc") : []).filter((pid) => proc(pid, "environ").includes(mark));

  return async () => {
    const deadline = Date.now() + GRACE_MS;
    while (marked().length > 0 && Date.now() < deadline) await delay(50);
    const left = marked().map((pid) => `${pid} ${proc(pid, "cmdline").join(" ")}`);
    if (left.length === 0) return;
    process.exitCode = 1;
    throw new Error(`The tests left processes behind:\n${left.join("\n")}`);
  };
}
