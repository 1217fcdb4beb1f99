import type { Command } from "./entries.ts";
import type { RunState } from "./state.ts";

/** The entry that applied a command, and whether it took effect; and the last of its further parts, with those that did not. */
export type Applied = [entry: number, accepted: boolean, lastPart?: number, refused?: number[]];

export interface CommandMemory {
  /** An owner acknowledges a command moments after applying it, so only the latest can be delivered again. */
  latest: Map<string, Applied>;
  /** Those that clients applied. Their queued copies wait for a node, however many there are. */
  backlog: Map<string, Applied>;
  /** When a node has had time to clear the backlog. */
  clearedBy?: number;
}

const REMEMBERED = 4096;
const BACKLOG_MS = 600_000;

export const noCommands = (): CommandMemory => ({ latest: new Map(), backlog: new Map() });

export const appliedCommand = ({ commands }: RunState, id: string): Applied | undefined =>
  commands.latest.get(id) ?? commands.backlog.get(id);

/** A command's entries. They go into one record, so that all of them are stored or none. */
export function partsOf(command: Command): Command[] {
  if (!command.rest) return [command];
  const { rest, ...first } = command;
  return [first, ...rest.map((request, index) => ({ ...request, command: first.command, part: index + 1 }))];
}

/** Whether this part of a command has been applied, and has taken effect. */
export function tookEffect(state: RunState, id: string, part: number): boolean {
  const [, accepted = false, lastPart = 0, refused = []] = appliedCommand(state, id) ?? [];
  return part === 0 ? accepted : part <= lastPart && !refused.includes(part);
}

export function isRepeated(state: RunState, { command, part = 0 }: Command): boolean {
  const applied = appliedCommand(state, command);
  return applied !== undefined && part <= (applied[2] ?? 0);
}

export function rememberPart(state: RunState, id: string, part: number, accepted: boolean): void {
  const applied = appliedCommand(state, id);
  if (!applied) return;
  applied[2] = part;
  if (!accepted) (applied[3] ??= []).push(part);
}

export function rememberCommand(state: RunState, id: string, accepted: boolean, byClient: boolean): void {
  const { commands, updatedAt } = state;
  if (byClient) {
    commands.backlog.set(id, [state.entries, accepted]);
    commands.clearedBy = undefined;
    return;
  }
  commands.latest.set(id, [state.entries, accepted]);
  if (commands.backlog.size > 0) commands.clearedBy ??= updatedAt + BACKLOG_MS;
  if (commands.latest.size <= 2 * REMEMBERED) return;
  // The ticket stays in the queue for as long as the run is driven.
  const firstKept = commands.latest.size - REMEMBERED;
  commands.latest = new Map(
    [...commands.latest].filter(([each], index) => index >= firstKept || each === state.owner?.ticket),
  );
  if (updatedAt > (commands.clearedBy ?? Infinity)) commands.backlog.clear();
}
