import { deviceSettings, type DeviceManifest, type LineChange } from "#actors/hardware";
import { type OptionRules, provide, type Provision } from "#core";

/** A manifest or its file's path; or a list of manifests and of bare names, which only `place` looks at. */
export type DevicesOption = string | DeviceManifest | readonly (string | DeviceManifest)[];

export interface HardwareSettings {
  /** Makes the devices virtual. With no manifest, the node has whatever device its workflows use. */
  simulate?: boolean;
  /** Hears of each change on a line of this node. */
  onDeviceChange?: (change: LineChange) => void;
}

export const HARDWARE_SETTINGS: OptionRules<HardwareSettings> = { simulate: "boolean", onDeviceChange: "function" };

/** `node` is given by `open`, and lets other processes reach the devices. */
export function hardwareServices(
  { simulate, onDeviceChange }: HardwareSettings,
  node?: { identity: string; announced: string[] },
): Provision[] {
  return [provide(deviceSettings, { simulate, onChange: onDeviceChange, ...node })];
}
