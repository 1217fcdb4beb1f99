import { isObject, TroupeError } from "#core";
import type { Session } from "../client/session.ts";
import { openRereadable, writeStream, writeWhole } from "./files.ts";
import { checkEmpty, fillStore } from "./fill-store.ts";
import { decodeBackup, encodeBackup } from "./format.ts";
import { readStore } from "./read-store.ts";
import { Survey, surveyOf } from "./survey.ts";

export interface BackupReport {
  /** How many runs and keyed actors it has. */
  runs: number;
  /** The size of its file. */
  bytes: number;
  /** When it was begun, in milliseconds since 1970. */
  takenAt: number;
}

const isPath = (value: unknown): value is string => typeof value === "string" && value !== "";

export async function backUp({ env }: Session, target: string | WritableStream<Uint8Array>): Promise<BackupReport> {
  if (!isPath(target) && !(target instanceof WritableStream))
    throw new TroupeError("INVALID_ARGUMENT", "backup() takes a file's path, or a WritableStream.");
  const survey = new Survey();
  let bytes = 0;
  async function* items() {
    for await (const item of readStore(env)) yield (survey.note(item), item);
  }
  async function* chunks() {
    for await (const chunk of encodeBackup(items())) yield ((bytes += chunk.length), chunk);
  }
  await (typeof target === "string" ? writeWhole(target, chunks()) : writeStream(target, chunks()));
  return { runs: survey.runs, bytes, takenAt: survey.takenAt };
}

/** Throws what `restore` would throw for this file, without a store. */
export async function checkBackup(file: string): Promise<void> {
  const backup = await openRereadable(file);
  await surveyOf(decodeBackup(backup.read())).finally(() => backup.close());
}

export async function restore(session: Session, source: string | AsyncIterable<Uint8Array>): Promise<BackupReport> {
  if (!isPath(source) && !(isObject(source) && Symbol.asyncIterator in source))
    throw new TroupeError("INVALID_ARGUMENT", "restore() takes a file's path, or a stream of its bytes.");
  // Before a long read, and again after it.
  await checkEmpty(session);
  const backup = await openRereadable(source);
  try {
    const read = () => decodeBackup(backup.read());
    const survey = await surveyOf(read());
    await fillStore(session, survey, read);
    return { runs: survey.runs, bytes: backup.bytes, takenAt: survey.takenAt };
  } finally {
    await backup.close();
  }
}
