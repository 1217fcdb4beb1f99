import { messageOf } from "#core";
import type { DataType } from "../../api/values.ts";
import { countProblem, fill, splitTemplate } from "./evaluate.ts";
import { excerpt, type Instruction, parse } from "./parse.ts";

/** Stand-ins that no author writes, by which a float placeholder can be found again in the parsed program. */
const SOME_FLOAT = 7_777_777_777_777_777n;
const SAMPLES = { int: "1", float: String(SOME_FLOAT), bool: "true", string: '"1"', image: "1" };

/** Whether it divides a float reference that, being whole, would be pasted as an int. */
function mayDivideAsInts(program: Instruction[]): boolean {
  const stack: ("int" | "float" | "either")[] = [];
  for (const instruction of program) {
    if ("push" in instruction) {
      const { push } = instruction;
      stack.push(typeof push === "number" ? "float" : push === SOME_FLOAT || push === -SOME_FLOAT ? "either" : "int");
    } else if ("binary" in instruction) {
      const kinds = stack.splice(-2);
      const kind = kinds.includes("float") ? "float" : kinds.includes("either") ? "either" : "int";
      if (instruction.binary === "/" && kind === "either") return true;
      stack.push(["+", "-", "*", "/"].includes(instruction.binary) ? kind : "int");
    }
  }
  return false;
}

/** The ways in which an expression will fail, or not do what it seems to. `types` are those of its references. */
export function pitfallsOf(expression: string, types: readonly (DataType | undefined)[], dataType: DataType): string[] {
  const { texts, casts } = splitTemplate(expression);
  const problem = countProblem(casts.length, types.length);
  if (problem) return [`This expression will fail. ${problem}`];
  if (types.includes("image")) return ["This expression will fail. An image cannot be part of it."];
  if (dataType === "string") return [];

  const pasted = types.map((type = "int", index) => casts[index]?.at(-1) ?? type);
  let quotes = 0;
  const isQuoted = (text: string) => (quotes += text.replace(/\\.|[^"]/gs, "").length) % 2 === 1;
  if (
    texts
      .slice(0, -1)
      .map(isQuoted)
      .some((quoted, index) => quoted && pasted[index] === "string")
  ) {
    return ["A string is pasted in with quotes of its own. Take away those around ${}."];
  }
  try {
    const { program, ignored, unclosed } = parse(
      fill(
        texts,
        pasted.map((type) => SAMPLES[type]),
      ),
    );
    return [
      ignored !== "" &&
        `The expression ends before ${excerpt(ignored.slice(0, 1))}, and the rest is ignored. There is no ?:, =, bitwise operator or exponent.`,
      ignored === "" && unclosed && "A closing bracket or quote is missing.",
      mayDivideAsInts(program) &&
        "A float that happens to be whole is pasted in as an int, so 7.0 / 2 gives 3. Write 1.0 * in front of the division.",
    ].filter((pitfall) => pitfall !== false);
  } catch (error) {
    return [`This expression will fail. ${messageOf(error)}`];
  }
}
