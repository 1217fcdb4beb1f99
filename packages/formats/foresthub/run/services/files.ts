import { readFile } from "node:fs/promises";
import { jsonIn, unlessAbsent, writeWhole } from "#actors/common";
import { decodeText } from "#io";

/** The draft has a fixed name, so that crashes do not leave copies of a secret lying about. */
export const replaceFile = (path: string, content: string, mode = 0o600): Promise<void> =>
  writeWhole(path, content, { mode, draft: `${path}.new` });

/** Gives nothing if there is no such file. */
export async function readJsonFile(path: string): Promise<unknown> {
  const bytes = await readFile(path).catch(unlessAbsent);
  if (!bytes) return undefined;
  const value = jsonIn(decodeText(bytes, path));
  // A parser's message quotes the text, which may be a secret.
  if (value === undefined) throw new SyntaxError(`${path} is not valid JSON.`);
  return value;
}
