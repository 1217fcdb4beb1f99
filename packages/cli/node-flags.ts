import { type Command, InvalidArgumentError } from "commander";

/** How long steps under way get when a node stops, or its run is paused. */
export const DRAIN_MS = 30_000;

function count(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number, at least 1.");
}

/** Adds the flags of every command that works as a node. */
export function withNodeFlags(command: Command): Command {
  return command
    .option("--name <name>", "what this node is called in histories and logs")
    .option("--slots <count>", "how many handlers this process runs at once (default: 1024)", count);
}
