// @module-tag slow
import { expect, test } from "vitest";
import { ROOT, start } from "../support/processes.ts";

test(
  "each command reaches the station that it names, and one that was away applies only its last setpoint",
  { timeout: 300_000 },
  async () => {
    const demo = start(process.execPath, [`${ROOT}examples/pump-stations/demo.mjs`, "--pause", "0"]);
    const { code, stdout, stderr } = await demo.exited;
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });

    // These lines come from each board's own store.
    const got = (text) =>
      Array.from(text.matchAll(/^ *(\w+) {2}got the (.*)$/gm), ([, station, what]) => `${station}: ${what}`);
    const [before, after] = stdout.split("The link to weir is back.");
    expect(got(stdout).sort()).toEqual([
      "mill: setpoint 100 cm",
      "quarry: order to drain",
      "spring: order to drain",
      "weir: setpoint 90 cm",
    ]);
    expect(got(after)).toContain("weir: setpoint 90 cm");
    expect(before).toMatch(/weir .* setpoint 150 cm, 90 cm waits/);
    expect(stdout).toMatch(/quarry {2}\S+ → running\.draining/);

    const setpoints = Array.from(after.matchAll(/│ (\w+) .* setpoint (\d+) cm$/gm), ([, station, level]) => [
      station,
      +level,
    ]);
    expect(Object.fromEntries(setpoints)).toEqual({ quarry: 150, spring: 150, mill: 100, weir: 90, harbour: 150 });
  },
);
