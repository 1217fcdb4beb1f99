import { pino } from "pino";
import { onTestFinished } from "vitest";
import { runInline } from "#core";
import { Session, Troupe } from "#runtime";
import { openBackend } from "./backends.ts";

/**
 * A client of a store that `newStore` has made, which counts what it asks of the store. It runs the source, so give it
 * workflows from `#core`. `change` gives the ports that it has in place of the store's own.
 */
export async function countingClient({ options }, change = () => ({})) {
  const counts = { loads: 0, appends: 0, posts: 0, bytesRead: 0, checkpoints: [] };
  const real = await openBackend(options);
  const own = { ...real, ...change(real) };
  const { journal, checkpoints, commands } = own;
  const backend = {
    ...own,
    journal: {
      ...journal,
      append: (...args) => (counts.appends++, journal.append(...args)),
      async *read(...args) {
        for await (const record of journal.read(...args)) {
          counts.bytesRead += record.bytes.length;
          yield record;
        }
      },
    },
    checkpoints: {
      ...checkpoints,
      save: (run, position, bytes) => (counts.checkpoints.push(bytes.length), checkpoints.save(run, position, bytes)),
      async load(run) {
        const bytes = await checkpoints.load(run);
        counts.loads++;
        counts.bytesRead += bytes?.length ?? 0;
        return bytes;
      },
    },
    commands: new Proxy(commands, {
      get:
        (_, name) =>
        (...args) => ((counts.posts += Number(name === "post")), commands[name](...args)),
    }),
  };
  const settings = { name: "node", slots: 8, lingerMs: 250, interceptors: [], runOnThread: runInline };
  const session = new Session({ ...settings, backend, logger: () => pino({ level: "error" }) });
  onTestFinished(() => session.close(0));
  return { troupe: new Troupe(session), counts, backend: real, store: session.env.store };
}
