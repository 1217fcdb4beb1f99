import { jsonIn } from "#actors/common";

/** The whole output if it is JSON; or else what lies from the first line that opens some to the next fence or the end. */
export function extractJson(output: string): string | undefined {
  const start = output.search(/^[ \t]*[{[]/m);
  const candidates = [output, ...(start < 0 ? [] : output.slice(start).split(/^[ \t]*```|```\s*$/m, 1))];
  return candidates.map((text) => text.trim()).find((text) => jsonIn(text) !== undefined);
}
