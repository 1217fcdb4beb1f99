import {
  type ActorMessage,
  type BacklogEntry,
  type BacklogLane,
  type Command,
  digest,
  decodeRecord,
  encodeRecord,
  incarnationOf,
  type QueuedCommand,
  queueOf,
  type Request,
  type RunState,
  storageKey,
} from "#core";
import { randomId } from "../ids.ts";

export const newCommand = (request: Request): Command => ({ command: randomId(), ...request });

/** One that no later run of the same id will obey. */
export const commandFor = (state: RunState, request: Request): Command => ({
  of: incarnationOf(state),
  ...newCommand(request),
});

export function addressed(state: RunState, command: Command): QueuedCommand {
  const bytes = encodeRecord({ of: incarnationOf(state), ...command });
  return { queue: queueOf(state), run: storageKey(state.id), bytes };
}

/** Each tenant has a lane for each priority. */
export function backlogLaneOf(
  queue: string,
  { tenant, priority = 0 }: Pick<RunState, "tenant" | "priority">,
): BacklogLane {
  return { queue, lane: tenant === undefined ? String(priority) : `${priority}_${digest(tenant).slice(0, 16)}` };
}

export const backlogEntryOf = (state: RunState): BacklogEntry => ({
  ...backlogLaneOf(queueOf(state), state),
  run: storageKey(state.id),
});

export const laneName = ({ queue, lane }: BacklogLane): string => `${queue}.${lane}`;

export const decodeCommand = (bytes: Uint8Array): Command => decodeRecord<Command>(bytes, "A command", "command");

const MOST_MESSAGES = 256;
const MOST_BYTES = 256 * 1024;

/** How many of these messages to one actor, from the first on, travel in one command. */
export function batchLength(messages: readonly ActorMessage[]): number {
  let [count, bytes] = [0, 0];
  for (const { value } of messages) {
    bytes += value instanceof Uint8Array ? value.length : 0;
    if (++count === MOST_MESSAGES || bytes >= MOST_BYTES) break;
  }
  return count;
}

/** A client's requests to one run, in the groups that each travel as one command. */
export function inGroups<T extends { request: Request }>(items: readonly T[]): T[][] {
  const groups: T[][] = [];
  let bytes = 0;
  for (const item of items) {
    const last = groups.at(-1);
    if (last && last.length < MOST_MESSAGES && bytes < MOST_BYTES) last.push(item);
    else {
      groups.push([item]);
      bytes = 0;
    }
    bytes += encodeRecord(item.request).length;
  }
  return groups;
}

export function groupCommand(state: RunState, requests: readonly Request[]): Command {
  const [first, ...rest] = requests as [Request, ...Request[]];
  return { ...commandFor(state, first), ...(rest.length > 0 && { rest }) };
}

/** One command for a sender's messages to one actor, which is applied only after that sender's command `after`. */
export function batchCommand(messages: readonly ActorMessage[], after: string | undefined): Command {
  const [first, ...more] = messages as [ActorMessage, ...ActorMessage[]];
  return newCommand({ ...first, ...(more.length > 0 && { more }), ...(after !== undefined && { after }) });
}
