import type { RunState } from "./state.ts";

/** The entry that applied a command, and whether it took effect. */
export type Applied = [entry: number, accepted: boolean];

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
