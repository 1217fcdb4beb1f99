import { Option } from "commander";
import { type LineChange, loadDevices } from "#troupe";
import { absolute } from "../flags/values.ts";
import { describeChange } from "../print/devices.ts";
import type { Feature } from "./feature.ts";

export interface HardwareFlags {
  devices?: string;
  simulate?: boolean;
}

const manifest = new Option("--devices <manifest>", "the file that lists this node's devices").argParser((path) =>
  path === "" ? undefined : absolute(path),
);

/** Flags of other parts that bear on the devices. `at` or `cases` is given only to a fork or a sweep. */
interface NearbyFlags {
  device?: string[];
  at?: number;
  cases?: string;
  allowDevices?: boolean;
}

export const hardware: Feature<HardwareFlags & NearbyFlags> = {
  node: [manifest, new Option("--simulate", "use virtual devices, which `troupe devices` watches and sets")],
  load: [manifest],

  async loadOptions({ devices }) {
    if (devices) await loadDevices(devices);
    return { devices };
  },

  async openOptions({ devices: file, device: names = [], simulate, at, cases, allowDevices }, output) {
    const warn = ({ line, column, message }: { line: number; column: number; message: string }) =>
      output.note(`Warning: ${file}:${line}:${column}: ${message}`);
    // A fork remembers its original's manifest, and owning a device would already set its outputs.
    const isBarred = (at ?? cases) !== undefined && !allowDevices && !simulate;
    const devices = file && !isBarred ? [...names, await loadDevices(file, warn)] : undefined;
    if (!simulate) return { devices };
    output.note("The devices are simulated.");
    const onDeviceChange = (change: LineChange) => change.cause !== "edge" && output.note(describeChange(change));
    return { devices, simulate, onDeviceChange };
  },
};
