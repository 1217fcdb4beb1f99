import { createReadStream, existsSync } from "node:fs";
import { messageOf, TroupeError } from "#core";
import { MAX_FILE_BYTES, TOO_LARGE } from "./limits.ts";
import { FileError } from "./problems.ts";

function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  return (first === 0xfe && second === 0xff) || (first === 0 && second !== 0) ? "utf-16be" : "utf-8";
}

/** The text of a file however it was saved, with `\n` for each line's end. */
function decodeText(bytes: Uint8Array, file: string): string {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
  let bad = text.indexOf("\0");
  try {
    new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    bad = text.indexOf("\uFFFD");
  }
  if (bad < 0) return text;
  const lines = text.slice(0, bad).split("\n");
  const position = { file, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  throw new FileError([{ ...position, message: "This is not UTF-8 or UTF-16 text.", suggestion: "Save it as UTF-8." }]);
}

export const tooLarge = (file: string): FileError =>
  new FileError([{ file, line: 1, column: 1, message: TOO_LARGE, suggestion: "Keep large data in files of its own." }]);

/** An accent can be stored as one character or two, and people type either. */
export const onDisk = (path: string): string =>
  [path, path.normalize("NFC"), path.normalize("NFD")].find((each) => existsSync(each)) ?? path;

/** Reads no more than the limit, so that a huge file or an endless pipe is refused at once. */
export async function readText(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of createReadStream(onDisk(file)) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      if ((size += chunk.length) > MAX_FILE_BYTES) break;
    }
  } catch (cause) {
    const reasons: Record<string, string> = {
      ENOENT: `There is no file ${file}.`,
      EISDIR: `${file} is a folder. Name a file in it.`,
    };
    const reason = reasons[(cause as NodeJS.ErrnoException).code ?? ""] ?? `Cannot read ${file}: ${messageOf(cause)}`;
    throw new TroupeError("FILE_NOT_FOUND", reason, { cause });
  }
  if (size > MAX_FILE_BYTES) throw tooLarge(file);
  return decodeText(Buffer.concat(chunks), file);
}
