import { type Backend, quote, TroupeError } from "#core";
import type { Session } from "../client/session.ts";
import type { Environment } from "../environment.ts";
import { readRestoreMarker, restoreUnfinished, writeRestoreMarker } from "../store/restore-marker.ts";
import { CarryOn } from "./carry-on.ts";
import { type Item, sizeOf } from "./items.ts";
import { JournalCopy } from "./journal-copy.ts";
import type { Survey } from "./survey.ts";
import { Writes } from "./writes.ts";

const notEmpty = (why: string) => new TroupeError("STORE_NOT_EMPTY", `Nothing was restored: ${why}`);

/** Throws unless the store is empty, or holds only what an unfinished restore has left. Gives that restore's marker. */
export async function checkEmpty(session: Session) {
  const { backend, id } = session.env;
  const marker = await readRestoreMarker(backend);
  if (marker.unfinished === null) {
    for await (const { run } of backend.journal.latest())
      throw notEmpty(
        `this store holds runs, or has held some, such as ${quote(run)}. Restore into a new folder or namespace.`,
      );
  }
  // A node would begin on runs whose actors and messages are not there yet.
  const other = (await session.nodes()).find((node) => node.id !== id);
  if (other)
    throw notEmpty(`the node ${other.name} works on this store. Stop it, and start it again after the restore.`);
  if (session.node?.registry.takesWork)
    throw notEmpty("this process hosts workflows. Restore first, and host them then.");
  return marker;
}

/** Without the copies of journals that do not count. */
async function* soundItems(items: AsyncIterable<Item>, { voided }: Survey): AsyncGenerator<Item> {
  let copies = 0;
  for await (const item of items) {
    if (item.kind === "run") copies++;
    if (!voided.has(copies)) yield item;
  }
}

async function setRegister({ registers }: Backend, name: string, bytes: Uint8Array): Promise<void> {
  while (!(await registers.write(name, (await registers.read(name))?.position ?? 0, bytes)));
}

/** All but the commands. Each write can be repeated. */
async function copyData(env: Environment, items: AsyncIterable<Item>, writes: Writes, parcelsStored: number) {
  const { backend } = env;
  let [journal, parcels]: [JournalCopy | undefined, number] = [undefined, 0];
  for await (const item of items) {
    const add = (key: string, write: () => Promise<unknown>) => writes.add(key, sizeOf(item), write);
    const copy = journal;
    if (item.kind === "run") journal = new JournalCopy(env, item);
    else if (item.kind === "record" && copy) await add(copy.run, () => copy.append(item));
    else if (item.kind === "copied" && copy) await add(copy.run, () => copy.saveCheckpoints());
    else if (item.kind === "value") await add(item.name, () => setRegister(backend, item.name, item.bytes));
    else if (item.kind === "parcel" && ++parcels > parcelsStored)
      await add("parcels", async () => backend.border?.outbox.add(item.lane, item.bytes));
    else if ("key" in item)
      await add(`${item.run} ${item.key}`, () => backend[item.kind].put(item.run, item.key, item.bytes));
  }
}

async function carryOn(carrier: CarryOn, items: AsyncIterable<Item>, writes: Writes): Promise<void> {
  let journal: { run: string; first?: Uint8Array; last?: Uint8Array } = { run: "" };
  for await (const item of items) {
    const { run, first, last } = journal;
    if (item.kind === "command") await writes.add(item.run, sizeOf(item), () => carrier.queue(item));
    else if (item.kind === "run") journal = { run: item.run };
    else if (item.kind === "record") journal = { run, first: first ?? item.bytes, last: item.bytes };
    else if (item.kind === "copied" && first && last)
      await writes.add(run, first.length + last.length, () => carrier.run(run, first, last));
  }
}

/** Stores a backup that is known to be sound. `read` gives its items from their start. */
export async function fillStore(session: Session, survey: Survey, read: () => AsyncIterable<Item>): Promise<void> {
  const { env } = session;
  const { backend } = env;
  const { position, unfinished } = await checkEmpty(session);
  if (unfinished !== null && unfinished !== survey.id)
    throw notEmpty(
      "this store holds a part of another backup. Restore that one again, or use a new folder or namespace.",
    );
  if (survey.parcels > 0 && !backend.border) {
    const problem = `the backup has messages for other domains (${survey.parcels}), which only a store on NATS can send`;
    throw new TroupeError("INVALID_ARGUMENT", `Nothing was restored: ${problem}.`);
  }
  if (!(await writeRestoreMarker(backend, { position, unfinished: survey.id }))) throw restoreUnfinished();
  const marker = await readRestoreMarker(backend);
  session.isPartlyRestored = true;

  const isRepeat = unfinished !== null;
  const parcelsStored = isRepeat ? ((await backend.border?.outbox.describe())?.records ?? 0) : 0;
  await Writes.of((writes) => copyData(env, soundItems(read(), survey), writes, parcelsStored));
  const carrier = new CarryOn(env, survey.withdrawn, isRepeat);
  await Writes.of((writes) => carryOn(carrier, soundItems(read(), survey), writes));

  // If it has changed, another process has begun on the same backup, and is the one to finish.
  if (!(await writeRestoreMarker(backend, { position: marker.position, unfinished: null }))) throw restoreUnfinished();
  session.isPartlyRestored = false;
}
