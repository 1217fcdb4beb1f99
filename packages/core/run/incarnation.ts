import type { Command } from "./entries.ts";
import type { RunState } from "./state.ts";

/** An id can be used again once its run is erased. This tells the runs of one id apart. A tombstone's is empty. */
export const incarnationOf = ({ seeds }: RunState): string => seeds.at(-1)?.seed.slice(0, 6) ?? "";

/** Whether this run sent the message that has this id. */
export const hasSent = ({ seeds }: RunState, message: string): boolean =>
  seeds.some(({ seed }) => message.startsWith(`${seed}/`));

/** False if the command was meant for an earlier run of the same id. A message is for whichever actor has its key. */
export function isMeantFor(state: RunState, command: Command): boolean {
  if (command.type === "reply") return hasSent(state, command.id);
  if (command.type === "question" || command.type === "reserve") return hasSent(state, command.message);
  return command.of === undefined || command.of === incarnationOf(state);
}
