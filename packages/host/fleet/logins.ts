import { open, readFile, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { quote, TroupeError } from "#core";

/**
 * The file in which the hub's servers find the boards. Each has two lines: one in the list of the hub's imports, and
 * its account after that list. Other lines are left alone.
 */

const END_OF_IMPORTS = /^\]\s*$/;

export const loginsFileIn = (secrets: string): string => join(secrets, "logins", "boards.conf");

/** The comment that ends each of a board's lines. */
const markOf = (board: string) => ` # Board: ${board}`;
const isLoginOf = (board: string) => (line: string) => line.trimEnd().endsWith(markOf(board));
const retiredLine = (board: string) => `# Retired: ${board}`;

export type Standing = "enrolled" | "retired" | "unknown";

async function readLines(secrets: string): Promise<string[]> {
  const file = loginsFileIn(secrets);
  const text = await readFile(file, "utf8").catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== "ENOENT") throw cause;
    const problem = `There is no ${file}. Make it with deploy/make-secrets.sh, or name its folder with --secrets.`;
    throw new TroupeError("FILE_NOT_FOUND", problem, { cause });
  });
  const lines = text.split(/\r?\n/);
  if (lines.some((line) => END_OF_IMPORTS.test(line))) return lines;
  throw new TroupeError("INVALID_FILE", `${file} must end its list of imports with a line that holds only "]".`);
}

export async function standingOf(secrets: string, board: string): Promise<Standing> {
  const lines = await readLines(secrets);
  return lines.some(isLoginOf(board)) ? "enrolled" : lines.includes(retiredLine(board)) ? "retired" : "unknown";
}

/** Replaces the board's lines. The new file is also the lock, so two commands at once lose no board. */
async function setLines(secrets: string, board: string, imports: string[], last: string): Promise<void> {
  const file = loginsFileIn(secrets);
  const draft = `${file}.new`;
  const handle = await open(draft, "wx").catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== "EEXIST") throw cause;
    const problem = `Another command is changing ${file}. If none is, remove ${draft}.`;
    throw new TroupeError("FILE_EXISTS", problem, { cause });
  });
  try {
    const lines = (await readLines(secrets)).filter((each) => !isLoginOf(board)(each) && each !== retiredLine(board));
    const end = lines.findLastIndex((each) => END_OF_IMPORTS.test(each));
    await handle.chmod((await stat(file)).mode & 0o777);
    await handle.writeFile(
      `${lines
        .toSpliced(end, 0, ...imports)
        .join("\n")
        .trimEnd()}\n${last}\n`,
    );
    await handle.sync();
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  } finally {
    await handle.close();
  }
}

export async function addLogin(secrets: string, namespace: string, board: string, password: string): Promise<void> {
  const { accountOf, boardAccount } = await import("#nats");
  const { account, hubImports } = boardAccount(namespace, board, password);
  const imported = `  ${hubImports.map((each) => JSON.stringify(each)).join(", ")}${markOf(board)}`;
  await setLines(secrets, board, [imported], `${quote(accountOf(board))}: ${JSON.stringify(account)}${markOf(board)}`);
}

export const removeLogin = (secrets: string, board: string): Promise<void> =>
  setLines(secrets, board, [], retiredLine(board));
