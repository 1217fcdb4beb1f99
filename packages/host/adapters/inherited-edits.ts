import { Stage } from "#actors/adapters";
import { storage, storageKey } from "#core";
import { Run, type Session } from "#runtime";

/** Gives a fork the edits that its original had staged before the event `at`. */
export async function inheritEdits(session: Session, original: string, at: number, fork: string): Promise<void> {
  const { services, store } = session.env;
  const values = services.get(storage);
  // Most runs stage nothing, and their forks need not read the history.
  if (!(await values.read("edits", { run: original })) || (await store.load(storageKey(fork))).state) return;
  const past = await new Run(session, original).history({ limit: at - 1 });
  const steps = past.filter(({ type, seq }) => type === "step.completed" && seq < at);
  await new Stage(values, fork).inherit(steps.map(({ data }) => data));
}
