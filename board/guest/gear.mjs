// Makes the kernel's simulated devices, and works their far side.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";

const CONFIG = "/sys/kernel/config";
const read = (path) => readFileSync(path, "utf8").trim();
let made = 0;

/** A new GPIO chip. A line that nobody drives takes the level of its pull, as with a resistor. */
export function gpioChip() {
  const folder = `${CONFIG}/gpio-sim/chip${made++}`;
  mkdirSync(`${folder}/bank`, { recursive: true });
  writeFileSync(`${folder}/bank/num_lines`, "8");
  writeFileSync(`${folder}/live`, "1");
  const name = read(`${folder}/bank/chip_name`);
  const lines = `/sys/devices/platform/${read(`${folder}/dev_name`)}/${name}`;
  return {
    name,
    pull: (line, high) => writeFileSync(`${lines}/sim_gpio${line}/pull`, high ? "pull-up" : "pull-down"),
    level: (line) => read(`${lines}/sim_gpio${line}/value`) === "1",
  };
}

/** A new device of the kernel's IIO dummy driver, which has an ADC and a DAC. */
export function iioDummy() {
  const name = `dummy${made++}`;
  mkdirSync(`${CONFIG}/iio/devices/dummy/${name}`);
  const device = readdirSync("/sys/bus/iio/devices")
    .map((each) => `/sys/bus/iio/devices/${each}`)
    .find((each) => read(`${each}/name`) === name);
  return { device, output: () => Number(read(`${device}/out_voltage0_raw`)) };
}
