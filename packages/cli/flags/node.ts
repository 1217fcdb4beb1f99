import { type Command, InvalidArgumentError } from "commander";
import { type FeatureFlags, withFeatureFlags } from "../features/index.ts";
import { count, nonEmpty } from "./values.ts";

export interface NodeFlags extends FeatureFlags {
  name?: string;
  slots?: number;
  label?: Record<string, string>;
  device?: string[];
}

/** How long steps under way get when a node stops, or its run is paused. */
export const DRAIN_MS = 30_000;

function label(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (key === undefined || value === undefined) throw new InvalidArgumentError("It must be KEY=VALUE.");
  if (Object.hasOwn(earlier, key) && earlier[key] !== value) throw new InvalidArgumentError("A key takes one value.");
  return { ...earlier, [key]: value };
}

const device = (name: string, earlier: string[] = []) => [...new Set([...earlier, nonEmpty(name)])];

export const labelPairs = (labels: Readonly<Record<string, string>> = {}): string[] =>
  Object.entries(labels).map(([key, value]) => `${key}=${value}`);

/** The flags that make another process fit the same placements. */
export function placementWords({ name, label, device = [] }: NodeFlags): string[] {
  return [
    ...(name === undefined ? [] : ["--name", name]),
    ...labelPairs(label).flatMap((pair) => ["--label", pair]),
    ...device.flatMap((each) => ["--device", each]),
  ];
}

/** Adds the flags of every command that works as a node. */
export function withNodeFlags(command: Command): Command {
  command
    .option("--name <name>", "what this node is called in histories, logs and placements")
    .option("--slots <count>", "how many handlers this process runs at once (default: 1024)", count)
    .option("--label <key=value>", "a label that placements can ask for; repeatable", label)
    .option("--device <name>", "a device that this node owns; repeatable", device);
  return withFeatureFlags(command, ["node"]);
}
