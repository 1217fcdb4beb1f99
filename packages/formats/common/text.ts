import { createReadStream, existsSync } from "node:fs";
import { messageOf, TroupeError } from "#core";
import { announceFile, decodeText, NotTextError, positionIn, readAtMost } from "#io";
import { MAX_FILE_BYTES, TOO_LARGE } from "./limits.ts";
import { FileError } from "./problems.ts";

/** A file's text, with `\n` for each line's end. */
function textOf(bytes: Uint8Array, file: string): string {
  const refusal = (position: { line: number; column: number }, message: string) =>
    new FileError([{ file, ...position, message, suggestion: "Save it as UTF-8." }]);
  let text: string;
  try {
    text = decodeText(bytes, file);
  } catch (error) {
    throw error instanceof NotTextError ? refusal(error.position, "This is not UTF-8 or UTF-16 text.") : error;
  }
  const nul = text.indexOf("\0");
  if (nul >= 0) throw refusal(positionIn(text, nul), "This is a NUL byte, as in UTF-16 with no byte-order mark.");
  return text.replace(/\r\n?/g, "\n");
}

export const tooLarge = (file: string): FileError =>
  new FileError([{ file, line: 1, column: 1, message: TOO_LARGE, suggestion: "Keep large data in files of its own." }]);

/** An accent can be stored as one character or two, and people type either. */
export const onDisk = (path: string): string =>
  [path, path.normalize("NFC"), path.normalize("NFD")].find((each) => existsSync(each)) ?? path;

/** Reads no more than the limit, so that a huge file or an endless pipe is refused at once. */
export async function readText(file: string): Promise<string> {
  announceFile(onDisk(file));
  try {
    return textOf(await readAtMost(createReadStream(onDisk(file)), MAX_FILE_BYTES, () => tooLarge(file)), file);
  } catch (cause) {
    if (cause instanceof FileError) throw cause;
    const reasons: Record<string, string> = {
      ENOENT: `There is no file ${file}.`,
      EISDIR: `${file} is a folder. Name a file in it.`,
    };
    const reason = reasons[(cause as NodeJS.ErrnoException).code ?? ""] ?? `Cannot read ${file}: ${messageOf(cause)}`;
    throw new TroupeError("FILE_NOT_FOUND", reason, { cause });
  }
}
