import { statSync } from "node:fs";
import { announceFile, decodeText } from "#io";
import { readBytes } from "./files.ts";

const FILE = ".env";
const MAX_MIB = 1;

/** The environment that this process was started with. */
export const realEnvironment: NodeJS.ProcessEnv = { ...process.env };

/**
 * Adds the variables of the current folder's `.env` that the environment lacks. One beside a workflow's file is not
 * read: it could come with a download, and send the user's own keys to another address.
 */
export async function loadDotenv(): Promise<void> {
  if (process.env.TROUPE_DOTENV === "off") return;
  announceFile(FILE);
  // A folder of this name is a Python environment.
  if (statSync(FILE, { throwIfNoEntry: false })?.isDirectory() ?? true) return;
  // Node 20's own parser loses the variable that follows an indented blank line.
  const { parse } = await import("dotenv");
  const variables = parse(decodeText(await readBytes(FILE, FILE, MAX_MIB), FILE));
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
}
