import { sysfs } from "../../support/devices.ts";
import { chain, expr, file, node, START } from "./support.ts";

export const TICK = node("tick", "Ticker", { intervalValue: 1, intervalUnit: "hours" });
export const drive = (value) => node("drive", "WritePin", { pinReference: "level", signalType: "analog", value });
export const LEVEL = { type: "DAC", id: "level" };
export const mapping = { level: { ref: "dac", index: 0 } };
export const holding = (mv) =>
  file([START, TICK, drive(expr("float", `${mv}`))], chain("start", "drive"), { channels: [LEVEL] });

export function board() {
  const iio = sysfs({ out_voltage0_raw: 0 });
  return { ...iio, devices: { dacs: { dac: { device: iio.path } } }, level: () => iio.read("out_voltage0_raw") };
}
