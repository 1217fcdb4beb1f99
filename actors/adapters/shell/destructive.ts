import { codeOf, deletesFiles, scriptsIn } from "./one-liners.ts";
import { afterOptions, type Invocation, invocationsOf } from "./programs.ts";
import { checkDepth, type Command, commandOf, parseScript, UNKNOWN, type Word } from "./syntax.ts";

const ALWAYS =
  /^(?:g?rm|rmdir|unlink|shred|srm|rimraf|del-cli|trash(?:-put|-empty)?|truncate|mkfs(?:\..+)?|newfs(?:_.+)?|mke2fs|mkswap|wipefs|blkdiscard|shutdown|reboot|halt|poweroff|dropdb)$/;

/** Programs, and the argument that makes each destructive. */
const WITH_ARGUMENT: [program: RegExp, argument: RegExp][] = [
  [/^g?find$/, /^-delete$/],
  [/^gio$/, /^(?:trash|remove)$/],
  [/^parted$/, /^(?:rm|mklabel)$/],
  [/^dd$/, /^(?:if|of)=/],
  [/^drop$/, /^(?:table|database|schema)$/i],
  [/^rsync$/, /^--(?:del$|delete|remove-source-files)/],
  [/^tar$/, /^--(?:remove-files|delete)$/],
  [/^(?:systemctl|loginctl)$/, /^(?:reboot|soft-reboot|poweroff|halt|kexec)$/],
  [/^(?:init|telinit)$/, /^[06]$/],
  [/^(?:kubectl|oc|k3s|microk8s)$/, /^(?:delete|drain)$/],
  [/^helm$/, /^(?:uninstall|delete)$/],
  [/^(?:terraform|tofu|pulumi)$/, /^-?destroy$/],
  [/^(?:aws|gcloud|gsutil|az|gh|rclone)$/, /^(?:rm|rb|purge|--delete|(?:delete|terminate)(?:-[a-z-]+)?)$/],
  [/^(?:mysqladmin|mariadb-admin)$/, /^(?:drop|shutdown)$/],
  [/^(?:redis|valkey)-cli$/, /^(?:flushall|flushdb|shutdown)$/i],
  [/^crontab$/, /^-r$/],
  [/^(?:https?|xhs?)$/, /^delete$/i],
];

/** Programs that take an HTTP method as an option, and that option with `DELETE`. */
const HTTP_CLIENT = /^(?:curl|wget2?|gh|glab|az)$/;
const DELETE_METHOD = /^(?:-[a-z]*X ?|--(?:request|method)[= ])delete(?: |$)/i;

/** Git's commands, and the argument that makes each lose work; `true` if it needs none. */
const GIT = new Map<string, RegExp | true>([
  ["push", true],
  ["clean", true],
  ["rm", true],
  ["restore", true],
  ["prune", true],
  ["filter-branch", true],
  ["filter-repo", true],
  ["reset", /^--ha(?:rd?)?$/],
  ["checkout", /^(?:--|\.|-f|-B|--force)$/],
  ["switch", /^(?:-f|-C|--force|--force-create|--discard-changes)$/],
  ["branch", /^(?:-[a-z]*[DMC][a-z]*|-d?fd?|--force)$/],
  ["tag", /^(?:-[as]*[df][adfms]*|--delete|--force)$/],
  ["remote", /^(?:remove|rm)$/],
  ["notes", /^(?:remove|prune)$/],
  ["replace", /^(?:-d|--delete)$/],
  ["submodule", /^(?:-f|--force)$/],
  ["gc", /^--prune=(?:now|all)$/],
  ["stash", /^(?:drop|clear)$/],
  ["reflog", /^(?:expire|delete)$/],
  ["worktree", /^remove$/],
  ["update-ref", /^-d$/],
  ["subtree", /^push$/],
]);

const SQL = String.raw`(?:drop\s+(?:table|database|schema)|truncate\s+\S|delete\s+from)`;
const SQL_AT_START = new RegExp(String.raw`^\s*${SQL}`, "i");
const SQL_ANYWHERE = new RegExp(String.raw`(?:^-[a-z]|\b)${SQL}|\bdrop\s+column\b|\.drop(?:Database)?\(`, "i");
export const DATABASE_CLIENT = /sql|mariadb|duckdb|mongo|clickhouse|cockroach|cqlsh|^bq$/;
/** What these are given is text to print, search or keep, or a file's name, however it reads. */
const HANDLES_TEXT =
  /^(?:echo|printf|cat|tee|[ef]?grep|rg|ag|sed|[gmn]?awk|git|gh|jq|test|\[|wc|head|tail|sort|tr|cut|for|ls|cp|mv|ln|touch|mkdir|tar|zip)$/;

export const EMPTYING = "emptying a file";

const DISK = /^\/dev\/(?:[shv]d[a-z]|xvd|nvme|mmcblk|disk)/;
const STREAM = /^\/dev\/(?:null|std(?:out|err)|tty|fd\/\d+)$/;

/** What makes a shell script destructive, such as `git push`; nothing if it is not. It guards against accidents. */
export function judgeScript(script: string, input?: string, depth = 0): string | undefined {
  return mostHarmful(parseScript(script, depth).map((command) => judge(command, textFedTo(command) ?? input, depth)));
}

/** Emptying comes last, since it does no harm if the file turns out not to exist. */
const mostHarmful = (harms: (string | undefined)[]) =>
  harms.find((harm) => harm && harm !== EMPTYING) ?? harms.find(Boolean);

/** The same for a program that is started with no shell. */
export function judgeArguments(argv: readonly string[], input?: string): string | undefined {
  return judge(commandOf(argv), input, 0);
}

function judge(command: Command, input: string | undefined, depth: number): string | undefined {
  if (command.targets.some(({ text }) => DISK.test(text))) return "a write to a disk device";
  const invocations = invocationsOf(command.words);
  const harms = invocations.map((invocation) => {
    const script = invocation.script?.map(({ text }) => text).join(" ") ?? (invocation.readsScript ? input : undefined);
    return script === undefined
      ? (judgeProgram(invocation) ??
          (invocation === invocations.at(-1) ? judgeCode(invocation, depth, input) : undefined))
      : judgeScript(script, invocation.script && input, depth + 1);
  });
  return mostHarmful([...harms, emptiedFiles(command).length > 0 ? EMPTYING : undefined]);
}

/** The files whose content it replaces with nothing. */
export function emptiedFiles(command: Command): Word[] {
  const invocation = invocationsOf(command.words).at(-1);
  const operands = afterOptions(invocation?.args ?? [], "-m -o -g");
  if (/^(?:cp|install)$/.test(invocation?.program ?? ""))
    return operands.length === 2 && operands[0]?.text === "/dev/null" ? operands.slice(1) : [];
  if (invocation?.program === "tee") {
    const appends = invocation.args.some(({ text }) => /^(?:-[a-z]*a[a-z]*|--append)$/.test(text));
    return !appends && readsNothing(command) ? operands.filter(({ text }) => !STREAM.test(text)) : [];
  }
  const files = command.targets.filter(({ text, truncated }) => truncated && !STREAM.test(text));
  return files.length > 0 && printsNothing(command) ? files : [];
}

/** A lone line break counts as nothing. */
function printsNothing(command: Command, depth = 0): boolean {
  checkDepth(depth);
  const invocation = invocationsOf(command.words).at(-1);
  if (!invocation) return !command.endsBlock;
  const { program, args } = invocation;
  const texts = args.map(({ text }) => text);
  if (program === "echo") return texts.every((text) => /^(?:-[neE]+)?$/.test(text));
  if (program === "printf") return texts.every((text) => /^(?:%s)?(?:\\n)?$/.test(text));
  if (program !== "cat") return /^(?::|true|false)$/.test(program);
  return texts.length > 0 ? texts.every((text) => text === "/dev/null") : readsNothing(command, depth);
}

function readsNothing({ source, input, pipedFrom }: Command, depth = 0): boolean {
  if (source) return source.text === "/dev/null";
  if (input) return input.text === "";
  return pipedFrom !== undefined && printsNothing(pipedFrom, depth + 1);
}

/** What a command reads, as far as the script shows it. */
export function textFedTo({ input, pipedFrom }: Command, depth = 0): string | undefined {
  checkDepth(depth);
  if (input) return input.text;
  if (!pipedFrom) return undefined;
  const source = invocationsOf(pipedFrom.words).at(-1);
  if (source?.program === "cat" && pipedFrom.input) return pipedFrom.input.text;
  if (source?.program === "tee") return textFedTo(pipedFrom, depth + 1);
  if (source?.program !== "echo" && source?.program !== "printf") return UNKNOWN;
  const texts = afterOptions(source.args).map(({ text }) => text.replaceAll("\\n", "\n"));
  return texts.join(source.program === "echo" ? " " : "\n");
}

function judgeProgram({ program, args }: Invocation): string | undefined {
  const texts = args.map(({ text }) => text);
  if (program.includes(UNKNOWN)) return "a command that is known only when it runs";
  if (texts.length === 1 && (texts[0] === "--help" || texts[0] === "--version")) return undefined;
  if (ALWAYS.test(program)) return program;
  if (program === "git") return judgeGit(args);
  if (program === "mv" && texts.at(-1) === "/dev/null") return "mv to /dev/null";
  if (/^(?:docker|podman)(?:-compose)?$/.test(program)) {
    const verbs = afterOptions(args, "-H -c -f -p --host --context").map(({ text }) => text);
    const verb = verbs.slice(0, 2).find((text) => /^(?:rm|rmi|remove|prune)$/.test(text));
    if (verb && !/^(?:run|exec)$/.test(verbs[0] ?? "")) return `${program} ${verb}`;
    if (verbs.includes("down") && verbs.some((text) => /^(?:-v|--volumes)$/.test(text))) return `${program} down -v`;
  }
  if (HTTP_CLIENT.test(program) && texts.some((text, at) => DELETE_METHOD.test(`${text} ${texts[at + 1] ?? ""}`)))
    return "an HTTP DELETE";
  const argument = WITH_ARGUMENT.find(([name]) => name.test(program))?.[1];
  const found = argument && texts.find((text) => argument.test(text));
  return found && `${program} ${found}`;
}

function judgeGit(args: Word[]): string | undefined {
  const rest = afterOptions(args, "-C -c --git-dir --work-tree --namespace --exec-path");
  const [verb = "", ...texts] = rest.map(({ text }) => text);
  if (verb.includes(UNKNOWN)) return "a git command that is known only when it runs";
  const rule = GIT.get(verb);
  if (rule !== true) {
    const found = rule && texts.find((text) => rule.test(text));
    return found && `git ${verb} ${found}`;
  }
  const options = texts.includes("--") ? texts.slice(0, texts.indexOf("--")) : texts;
  const has = (option: RegExp) => options.some((text) => option.test(text));
  const leavesFiles = verb === "restore" ? has(/^(?:--staged|-S)$/) && !has(/^(?:--worktree|-W)$/) : has(/^--cached$/);
  return leavesFiles || has(/^(?:--dry-run|--help|-[dfxXqr]*n[dfxXqr]*)$/) ? undefined : `git ${verb}`;
}

/** Looks into SQL and one-line programs, in the arguments or on standard input. */
function judgeCode(invocation: Invocation, depth: number, input = ""): string | undefined {
  const { program, args } = invocation;
  const code = codeOf(invocation, input);
  if (deletesFiles(program, code)) return `${program} code that deletes files`;
  for (const script of scriptsIn(program, code)) {
    const harm = judgeScript(script, UNKNOWN, depth + 1);
    if (harm) return `${harm}, from ${program} code`;
  }
  if (HANDLES_TEXT.test(program)) return undefined;
  const texts = args.map(({ text }) => text);
  const statement = DATABASE_CLIENT.test(program) ? SQL_ANYWHERE : SQL_AT_START;
  const isHarmful = [...texts, input, texts.join(" ")].some((text) => statement.test(text));
  return isHarmful ? "SQL that drops or deletes data" : undefined;
}
