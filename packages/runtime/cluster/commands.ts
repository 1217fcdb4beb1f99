import {
  type Command,
  decodeRecord,
  encodeRecord,
  type QueuedCommand,
  type Request,
  type RunState,
  storageKey,
} from "#core";
import { randomId } from "../ids.ts";

export const newCommand = (request: Request): Command => ({ ...request, command: randomId() });

/** A run's commands queue under its graph's signature, so that they reach only the nodes that can run it. */
export function addressed({ id, signature }: RunState, command: Command): QueuedCommand {
  return { queue: signature, run: storageKey(id), bytes: encodeRecord(command) };
}

export const decodeCommand = (bytes: Uint8Array): Command => decodeRecord<Command>(bytes, "A command", "command");
