import { type Backend, ensure, type Position, type Remains, type SweepOptions } from "#core";
import type { CommandQueue } from "./command-queue.ts";
import type { Connection } from "./connection.ts";
import type { Objects } from "./objects.ts";
import { inParallel } from "./parallel.ts";
import { type Messages, removeAll } from "./removing.ts";
import { type Stored, StreamReader } from "./stream-reader.ts";
import { deleteMessage, type Layout, type Stream } from "./streams.ts";

/** What is looked for once for all runs: the subjects of a run's commands and timers, and its message in the backlog. */
interface Found {
  queues: string[];
  times: string[];
  place: Position | undefined;
}

/**
 * No request spans two streams. So a run's messages are first found, then its tombstone is seen to be still there, and
 * only then do those very messages go. A later run of that name writes nothing until the tombstone has gone.
 */
export function sweepOn(
  connection: Connection,
  layout: Layout,
  objects: Objects,
  commands: CommandQueue,
): Backend["sweep"] {
  const { journal, latest, receipts, timers } = layout;
  const readerOf = (stream: Stream) =>
    new StreamReader(connection, stream, layout.replicas === 1 && [journal, latest, receipts].includes(stream));

  async function sweepOne(remains: Remains, { queues, times, place }: Found, options: SweepOptions): Promise<void> {
    const { run, end, checkpoints, registers } = remains;
    const find = async (stream: Stream, subject: string): Promise<Messages[]> => {
      const last = await readerOf(stream).last(subject);
      // A message is the only way to the object that it stands for, and so goes after it.
      return last ? [...(await objects.behind(last)), { stream, subject, before: last.seq + 1 }] : [];
    };
    const queued: Stored[] = [];
    const findQueued = async (subject: string): Promise<Messages[]> => {
      let seq = 0;
      for await (const message of readerOf(layout.commands).follow(subject, 0)) {
        queued.push(message);
        seq = message.seq;
      }
      return seq > 0 ? [{ stream: layout.commands, subject, before: seq + 1 }] : [];
    };
    const found = await Promise.all([
      ...queues.map(findQueued),
      ...times.map((subject) => find(timers, subject)),
      ...checkpoints.map((name) => find(latest, `${latest.prefix}.checkpoint.${name}`)),
      ...registers.map((name) => find(latest, `${latest.prefix}.register.${name}`)),
      find(receipts, `${receipts.prefix}.${run}.>`),
      objects.remainsOf(run),
    ]);
    const messages = found.flat();
    if (messages.length === 0 && place === undefined) return;
    if ((await readerOf(journal).last(`${journal.prefix}.${run}`))?.seq !== end) return;

    for (const message of options.onDiscard ? queued : []) {
      const command = await objects.tryUnwrap(message);
      if (command) await options.onDiscard?.(command);
    }
    if (place !== undefined) await deleteMessage(connection, layout.commands, place, options.overwrite);
    await removeAll(connection, messages, options.overwrite ?? false);
  }

  async function subjectsByRun(kind: "commands" | "timers", runs: readonly Remains[]): Promise<Map<string, string[]>> {
    const byRun = new Map<string, string[]>();
    for (const [run, subject] of await commands.subjectsFor(kind, new Set(runs.map((each) => each.run))))
      ensure(byRun, run, () => []).push(subject);
    return byRun;
  }

  return async (runs, options = {}) => {
    const discarding = runs.filter(({ keepsCommands }) => !keepsCommands);
    const [queues, times] = await Promise.all([subjectsByRun("commands", discarding), subjectsByRun("timers", runs)]);
    const places = await commands.placesInBacklog(runs);
    const foundOf = (run: string) => ({
      queues: queues.get(run) ?? [],
      times: times.get(run) ?? [],
      place: places.get(run),
    });
    await inParallel(runs, (each) => sweepOne(each, foundOf(each.run), options));
  };
}
