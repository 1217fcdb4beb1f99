import {
  type Command,
  decodeRecord,
  encodeRecord,
  type QueuedCommand,
  queueOf,
  type Request,
  type RunState,
  storageKey,
} from "#core";
import { randomId } from "../ids.ts";

export const newCommand = (request: Request): Command => ({ command: randomId(), ...request });

export function addressed(state: RunState, command: Command): QueuedCommand {
  return { queue: queueOf(state), run: storageKey(state.id), bytes: encodeRecord(command) };
}

export const decodeCommand = (bytes: Uint8Array): Command => decodeRecord<Command>(bytes, "A command", "command");
