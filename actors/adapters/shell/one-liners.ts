import { afterOptions, type Invocation } from "./programs.ts";
import { UNKNOWN } from "./syntax.ts";

const AWK = /^[gmn]?awk$/;
const INTERPRETER = /^(?:node|deno|bun|python[\d.]*|perl|ruby|php)$/;
const DELETING_CODE =
  /\b(?:unlink|unlinkSync|rmSync|rmdir|rmdirSync|rmtree|truncateSync|rm_rf?|os\.remove|File\.delete)\b|\.rm\(|\.remove(?:Sync|dirs)\(/;

/** Such as `os.system("rm a")` and `spawn("git", ["push"])`. The first group is the texts that the call begins with. */
const STARTING_CALL =
  /\b(?:system|popen|shell_exec|passthru|exec(?:File)?(?:Sync)?|spawn(?:Sync)?|run|call|check_(?:call|output))\b[\s([]*f?((?:(?:"[^"]*"|'[^']*'|`[^`]*`)[\s,[]*)+)/gi;
const QUOTED = /"([^"]*)"|'([^']*)'|`([^`]*)`/g;
const BACKTICKS = /`([^`]*)`|(?:\bqx|%x)[({]([^)}]*)/g;

/** A text, a regular expression where one may stand, a name, or a sign. */
const AWK_TOKEN = /"(?:\\.|[^"\\])*"?|(?<=(?:^|[~(,!{};&|\n]) ?)\/(?:\\.|[^/\\\n])*\/?|\w+|\|[|&]?|[^ \t]/g;

/** The code that an interpreter is given in its arguments or on standard input. Empty for any other program. */
export function codeOf({ program, args }: Invocation, input: string): string {
  const after = (option: RegExp) =>
    args.filter((_, at) => option.test(args[at - 1]?.text ?? "")).map(({ text }) => text);
  if (AWK.test(program)) {
    if (after(/^(?:-f|--file)$/).length > 0) return "";
    const first = afterOptions(args, "-F -v -i --assign --field-separator")[0]?.text;
    return after(/^(?:-e|--source)$/).join("\n") || (first ?? "");
  }
  if (!INTERPRETER.test(program)) return "";
  const code = after(/^(?:-[a-z]*[cepr]|-E|--eval|--print|eval)$/);
  return [...code, ...(afterOptions(args).length === 0 ? [input] : [])].join("\n");
}

export const deletesFiles = (program: string, code: string): boolean => !AWK.test(program) && DELETING_CODE.test(code);

/** The shell commands that the code starts, as far as it shows them. */
export function scriptsIn(program: string, code: string): string[] {
  if (AWK.test(program)) return scriptsInAwk(code.match(AWK_TOKEN) ?? []);
  const texts = (source: string, pattern: RegExp) =>
    [...source.matchAll(pattern)].map((each) => each.slice(1).join(""));
  const called = texts(code, STARTING_CALL).map((list) => texts(list, QUOTED).join(" "));
  return /^(?:perl|ruby|php)$/.test(program) ? [...called, ...texts(code, BACKTICKS)] : called;
}

/** Awk starts them with `system(command)`, `print | command` and `command | getline`. */
function scriptsInAwk(tokens: string[]): string[] {
  const shown = (token = "") => (token.startsWith('"') ? token.replace(/^"|"$|\\(?=")/g, "") : UNKNOWN);
  const isBoundary = (token: string | undefined) => token === undefined || /^(?:[;{}()\n]|\|[|&]?)$/.test(token);

  /** The command that is written from `from` on, or up to it. */
  function command(from: number, direction: 1 | -1): string {
    const parts: string[] = [];
    for (let at = from; !isBoundary(tokens[at]); at += direction) parts.push(shown(tokens[at]));
    return (direction === 1 ? parts : parts.reverse()).join("") || UNKNOWN;
  }

  return tokens.flatMap((token, at) => {
    if (token === "system" && tokens[at + 1] === "(") return command(at + (tokens[at + 2] === "sprintf" ? 4 : 2), 1);
    if (token !== "|" && token !== "|&") return [];
    if (tokens[at + 1] === "getline") return command(at - (tokens[at - 1] === ")" ? 2 : 1), -1);
    return command(at + (tokens[at + 1] === "(" ? 2 : 1), 1);
  });
}
