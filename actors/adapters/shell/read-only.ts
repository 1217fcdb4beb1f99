import { resolve } from "node:path";
import { holdsSideFiles } from "../files/stores.ts";
import { locate } from "../files/workspace.ts";
import { expansionsOf, splitOptions, statusOf } from "./operands.ts";
import { type Command, literal, UNKNOWN } from "./syntax.ts";

/** Whether a program only reads, given these arguments. */
type Rule = (args: string[]) => boolean;

const optionsIn = (args: string[]) => args.filter((text) => /^-./.test(text) && text !== "--");
const operandsIn = (args: string[]) => args.filter((text) => !/^-./.test(text));

/**
 * Takes these short options, and these long ones with any value. It lists what is allowed, because programs gain
 * options that write, and accept abbreviations of them.
 */
function only(letters: string, long = "", mostOperands = Infinity): Rule {
  const [short, names] = [new RegExp(`^-[${letters}\\d,.:]+$`), new Set(long.split(" "))];
  const isAllowed = (text: string) =>
    text.startsWith("--") ? names.has(text.slice(2).split("=", 1)[0] ?? "") : short.test(text);
  return (args) => optionsIn(args).every(isAllowed) && operandsIn(args).length <= mostOperands;
}

const always: Rule = () => true;

const FIND_WORDS =
  /^-(?:i?name|i?path|i?regex|type|m(?:ax|in)depth|size|[acm](?:time|min)|newer|empty|perm|user|group|print[0f]?|ls|prune|not|and|or|[ao]|\d+[ckMG]?)$/;
const SED_PRINTS = /^(?:(?:\d+|\$)(?:,(?:\d+|\$))?[pq];?)+$/;
const SEARCH_NAMES =
  `ignore-case invert-match word-regexp line-number count files-with-matches only-matching fixed-strings regexp
  max-count context after-context before-context color quiet with-filename no-filename`.replace(/\s+/g, " ");

const gitHistory = only(
  "pnsuUwbMCSGLizqrt",
  `oneline stat shortstat numstat name-only name-status patch no-patch cached staged unified pretty format graph decorate all
  abbrev-commit max-count skip since until after before author grep reverse follow merges no-merges first-parent date color
  no-color word-diff diff-filter check quiet exit-code summary count`.replace(/\s+/g, " "),
);
/** With a name, these would make a branch or a tag. */
const gitList: Rule = (args) =>
  only("alrvn", "list all remotes verbose show-current sort")(args) &&
  (operandsIn(args).length === 0 || args.includes("--list") || args.includes("-l"));

const GIT = new Map<string, Rule>(
  Object.entries({
    ...Object.fromEntries(["log", "show", "diff", "shortlog", "rev-list"].map((verb) => [verb, gitHistory])),
    status: only("sbuzv", "short branch porcelain untracked-files ignored"),
    blame: only("Lwlse", "porcelain"),
    grep: only("inwlcvEFeABCh", SEARCH_NAMES),
    branch: gitList,
    tag: gitList,
    remote: only("v", "verbose", 0),
    describe: only("", "tags always long abbrev"),
    "ls-files": only("cdmosz", "cached deleted modified others stage exclude-standard"),
    "ls-tree": only("rdltz", "name-only"),
    "rev-parse": only("q", "short verify abbrev-ref show-toplevel is-inside-work-tree"),
    stash: (args: string[]) => args.join(" ") === "list",
  }),
);

function git(args: string[]): boolean {
  const [verb = "", ...rest] = args[0] === "--no-pager" ? args.slice(1) : args;
  return verb === "--version" || (GIT.get(verb)?.(rest) ?? false);
}

/** No option here follows links or prints binary files, so a search of a whole folder shows nothing of a store's database. */
const grep = only("EFGPiynvwxclLoqsrIHheABCm", `${SEARCH_NAMES} recursive extended-regexp include exclude exclude-dir`);

/** What they are given is text, and never a file's name. */
const TEXT_ONLY = new Set("echo printf pwd true false basename dirname tr seq sleep uname whoami id which".split(" "));

const PROGRAMS = new Map<string, Rule>(
  Object.entries({
    ...Object.fromEntries([...TEXT_ONLY].map((name) => [name, always])),
    ...Object.fromEntries(
      "cat head tail cut nl tac rev comm cmp stat realpath readlink".split(" ").map((name) => [name, always]),
    ),
    ...Object.fromEntries(["md5sum", "sha1sum", "sha256sum"].map((name) => [name, only("b")])),
    ...Object.fromEntries(["test", "["].map((name) => [name, only("defLrswxnzeqlgtao")])),
    printf: (args: string[]) => !args[0]?.startsWith("-"),
    ls: only("aAlhRtrSdFiGpn", "all almost-all human-readable recursive color"),
    wc: only("lwcmL", "lines words bytes chars"),
    du: only("shackmd", "max-depth summarize human-readable"),
    df: only("hk"),
    file: only("bi", "brief mime mime-type"),
    tree: only("adLIf"),
    sort: only("rnufhkVbgst", "reverse numeric-sort unique key"),
    uniq: only("cdui", "count", 1),
    diff: only("uUqwbBiy", "unified brief"),
    date: (args: string[]) => args.every((text) => /^(?:\+.*|-u|-I\w*|-R)$/s.test(text)),
    find: (args: string[]) => optionsIn(args).every((text) => FIND_WORDS.test(text)),
    sed: (args: string[]) => only("n")(args) && SED_PRINTS.test(operandsIn(args)[0] ?? ""),
    jq: (args: string[]) =>
      only("rcesSnj", "raw-output compact-output arg")(args) &&
      !/\b(?:import|include|env)\b|\$ENV/.test(args.join(" ")),
    grep,
    egrep: grep,
    fgrep: grep,
    rg: only("iSsnNvwxclFoqeABCmgtT", `${SEARCH_NAMES} smart-case glob type files no-heading`),
    git,
  }),
);

const STREAM = /^\/dev\/(?:null|std(?:out|err))$/;

/** Whether the `fs` actions would let it be read. Text that is no file's name, such as a pattern, passes too. */
async function mayBeRead(text: string, workspace: string, folder: string): Promise<boolean> {
  // Not `resolve`, which would drop `link/..` where the system follows the link.
  const path = text.startsWith("/") ? text : `${folder}/${text}`;
  if (STREAM.test(text) || !(await statusOf(path))) return true;
  if (/(?:^|\/)(?!\.\.?\/)[^/]+\/\.\.(?:\/|$)/.test(text)) return false;
  return locate(workspace, path).then(Boolean, () => false);
}

const SEARCH_VALUES =
  "-A -B -C -m -g -t -T --max-count --context --after-context --before-context --include --exclude --exclude-dir --glob --type";

/** Whether it searches whole folders, one of which has the files of a store that are text. */
async function searchesStore(program: string, args: string[], workspace: string, folder: string): Promise<boolean> {
  const isRecursive =
    program === "rg" || (program.endsWith("grep") && args.some((text) => /^-\w*r|^--recursive$/.test(text)));
  if (!isRecursive) return false;
  // The first operand is the pattern. With no other, the search is of the folder that it runs in.
  const paths = splitOptions(args.map(literal), SEARCH_VALUES).operands.map(({ text }) => text);
  for (const text of paths.length > 1 ? paths : [...paths, "."]) {
    const found = await locate(workspace, resolve(folder, text)).catch(() => undefined);
    if (found && (await holdsSideFiles(found.root, found.real))) return true;
  }
  return false;
}

async function whyMayWrite({ words, others, targets, source, input }: Command, workspace: string, folder: string) {
  if (targets.some(({ text }) => !STREAM.test(text))) return "it writes a file";
  if (others.some(({ raw = "" }) => /^[A-Za-z_]\w*=/.test(raw))) return "it sets a variable";
  if (input?.text.includes(UNKNOWN)) return "part of it is known only when it runs";
  const expanded = await Promise.all([...words, ...(source ? [source] : [])].map((word) => expansionsOf(word, folder)));
  if (expanded.includes(undefined)) return "part of it is known only when it runs";
  const read = source ? (expanded.pop() ?? []) : [];
  const [program, ...args] = (expanded as string[][]).flat();
  if (program !== undefined) {
    const rule = program === "cd" ? () => args.length === 1 && !args[0]?.startsWith("-") : PROGRAMS.get(program);
    if (!rule) return `${program} may change things`;
    if (!rule(args)) return `${program} may change things with these arguments`;
  }
  for (const text of TEXT_ONLY.has(program ?? "") ? read : [...read, ...args]) {
    if (!(await mayBeRead(text, workspace, folder))) return `${text} is outside the workspace, or in a store`;
    // Given two folders, diff prints the files in them.
    if (program === "diff" && (await statusOf(resolve(folder, text)))?.isDirectory()) return "it compares folders";
  }
  return (await searchesStore(program ?? "", args, workspace, folder)) ? "it searches a store" : undefined;
}

/** Why these commands, started in `folder`, may do more than read the workspace; nothing if they are known not to. */
export async function whyNotReadOnly(commands: Command[], workspace: string, folder: string) {
  const folders = [folder];
  for (const command of commands) {
    for (const each of folders) {
      const doubt = await whyMayWrite(command, workspace, each);
      if (doubt) return doubt;
    }
    const [program, target] = command.words;
    if (program?.text !== "cd" || !target) continue;
    if (target.expands || folders.length > 8) return "it changes to a folder that is known only when it runs";
    // The `cd` may fail, or be in a subshell, so the folders before it still count.
    folders.push(...folders.map((each) => resolve(each, target.text)));
  }
  return undefined;
}
