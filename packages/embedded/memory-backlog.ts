import type { BacklogEntry, Commands, QueuedCommand } from "#core";

/** The backlog of a store that lives in memory, as one connection sees it. */
export function backlogOf(
  entries: Set<BacklogEntry>,
  later: <T>(work: () => T) => Promise<T>,
  post: (command: QueuedCommand) => void,
  wants: (entry: BacklogEntry) => boolean,
): Pick<Commands, "setAside" | "lanes" | "bringForward"> {
  return {
    setAside: (entry) => later(() => void entries.add({ ...entry })),
    lanes: () =>
      later(() => [...new Map([...entries].map(({ queue, lane }) => [`${queue}.${lane}`, { queue, lane }])).values()]),
    bringForward: ({ queue, lane }, count, command) =>
      later(() => {
        const first = [...entries]
          .filter((each) => each.queue === queue && each.lane === lane && wants(each))
          .slice(0, count);
        for (const entry of first) {
          entries.delete(entry);
          post({ queue, run: entry.run, bytes: command() });
        }
        return first.length;
      }),
  };
}
