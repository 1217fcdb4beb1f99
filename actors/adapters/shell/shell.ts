import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { jsonIn } from "#actors/common";
import { type Context, isObject, isPlain, storedCalls, TroupeError } from "#core";
import { textIn } from "#io";
import type { ActionCall, Adapter, AdapterContext, Field } from "../adapter.ts";
import { durable, optionsOf, refusal, shownOf } from "../call.ts";
import { type Guard, inGuardedStep } from "../confirm.ts";
import { ENCODING, type Encoding, fromBytes, toBytes } from "../files/encodings.ts";
import { locateFolder } from "../files/workspace.ts";
import type { CommandText } from "./command-text.ts";
import { EMPTYING, judgeArguments, judgeScript } from "./destructive.ts";
import { fillArguments, fillCommand, quoteWord, toArguments } from "./fill.ts";
import { findOverwrite } from "./overwrites.ts";
import { type Exit, readable, runProcess } from "./process.ts";
import { whyNotReadOnly } from "./read-only.ts";
import { commandOf, literal, parseScript } from "./syntax.ts";

interface Options {
  cwd?: string;
  stdin?: string;
  timeoutMs?: number;
  maxOutputBytes?: number;
  env?: string | Record<string, unknown>;
  allowFailure?: boolean;
  allowOptions?: boolean;
  encoding?: Encoding;
}

type Words = string | CommandText | unknown[];

/** What to run: a script for the shell, or a program with its arguments. */
type Job = { use: string; shown: string; harm: string | undefined } & ({ script: string } | { argv: string[] });

export const ALLOW_OPTIONS: Field = {
  type: "boolean",
  description: "Let a placeholder's value be an option.",
  authorOnly: true,
};

const OPTIONS: Record<keyof Options, Field> = {
  cwd: { type: "string", description: "A folder inside the workspace to run in." },
  stdin: { type: "string", description: "Text for standard input." },
  timeoutMs: { type: "number", description: "Default: 60000.", authorOnly: true },
  maxOutputBytes: { type: "number", description: "Default: 10485760.", authorOnly: true },
  env: {
    type: ["string", "object"],
    description: "scrubbed (the default), inherit, or variables to add to the scrubbed ones.",
    authorOnly: true,
  },
  allowFailure: { type: "boolean", description: "Succeed whatever the exit code." },
  allowOptions: ALLOW_OPTIONS,
  encoding: { ...ENCODING, description: "Of standard output. Default: utf8.", authorOnly: true },
};

const ARGS: Field = {
  type: ["string", "array"],
  description: "The arguments, split as a shell would. Nothing is expanded.",
  words: true,
};

const KEPT_VARIABLES = /^(?:HOME|USER|PATH|LANG|LC_\w+|TERM|SHELL)$/;
/** Linux takes no single argument above 128 KiB. */
const LONGEST_INLINE_SCRIPT = 100_000;

function environment(env: Options["env"] = "scrubbed"): NodeJS.ProcessEnv {
  if (env === "inherit") return process.env;
  if (typeof env === "string" && env !== "scrubbed") {
    throw refusal("INVALID_INPUT", "env must be scrubbed, inherit or an object of variables.");
  }
  const kept = Object.entries(process.env).filter(([name]) => KEPT_VARIABLES.test(name));
  const added = Object.entries(isPlain(env) ? env : {}).map(([name, value]) => [name, toArguments(value).join(" ")]);
  return Object.fromEntries([...kept, ...added]) as NodeJS.ProcessEnv;
}

async function launch(job: Job, options: Options, context: AdapterContext): Promise<Exit> {
  const { timeoutMs = 60_000, maxOutputBytes = 10 * 2 ** 20 } = options;
  const stdin = options.stdin === undefined ? undefined : toBytes(options.stdin, "stdin");
  const cwd = (await locateFolder(context.workspace, options.cwd)).real;
  const run = (argv: string[]) =>
    runProcess({ argv, cwd, env: environment(options.env), stdin, timeoutMs, maxOutputBytes }, context);
  if ("argv" in job) return run(job.argv);
  if (Buffer.byteLength(job.script) <= LONGEST_INLINE_SCRIPT) return run(["/bin/sh", "-c", "--", job.script]);
  const folder = await mkdtemp(join(tmpdir(), "troupe-script-"));
  try {
    await writeFile(join(folder, "script"), job.script);
    return await run(["/bin/sh", join(folder, "script")]);
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** In runs of format 1, the question about emptying a file came before any look at the disk. */
function hasAskedFirst(ctx: Context, { use }: Job): boolean {
  return storedCalls(ctx).find((key) => key === "ask:#0" || key === `step:${use}#0`) === "ask:#0";
}

function guardOf(job: Job, { cwd, stdin }: Options, ctx: Context, { byModel }: ActionCall): Guard {
  const action = cwd ? `${job.shown} (in ${cwd})` : job.shown;
  const dependsOnDisk = job.harm === EMPTYING && !byModel && !hasAskedFirst(ctx, job);
  if (job.harm && !dependsOnDisk) return { known: { action, reason: `It is destructive: ${job.harm}.` } };
  if (byModel && optionsOf(ctx).stage) return { known: { action, reason: "A command's changes cannot be staged." } };
  return {
    async find({ workspace }) {
      const folder = (await locateFolder(workspace, cwd)).real;
      const commands = "argv" in job ? [commandOf(job.argv)] : parseScript(job.shown);
      // A shell may take its script from there.
      for (const command of stdin === undefined ? [] : commands)
        command.input ??= command.pipedFrom ? undefined : literal(stdin ?? "");
      const loss = await findOverwrite(commands, [folder]);
      if (loss) return { action, reason: `It is destructive: ${loss}.` };
      const doubt = byModel && (await whyNotReadOnly(commands, workspace, folder));
      return doubt ? { action, reason: `A model chose it, and it is not known to only read: ${doubt}.` } : undefined;
    },
  };
}

function outputOf(stdout: Buffer, encoding: Encoding = "utf8"): string {
  const text = encoding === "utf8" ? textIn(stdout) : fromBytes(stdout, encoding);
  if (text !== undefined) return text;
  const advice = "Set encoding to latin1 or base64, or send the output to a file.";
  throw refusal("INVALID_OUTPUT", `The command has run, but what it printed is not UTF-8 text. ${advice}`);
}

function perform(job: Job, options: Options, ctx: Context, call: ActionCall) {
  const { use, shown } = job;
  const { cwd, stdin } = options;
  return inGuardedStep(ctx, call, use, { shown, cwd, stdin }, guardOf(job, options, ctx, call), async (context) => {
    const command = shownOf(call, shown).slice(0, 4000).toWellFormed();
    ctx.emit("command", { node: context.nodeId, command, cwd: cwd ?? "." });
    const { signal, exitCode, ...printed } = await launch(job, options, context);
    const stderr = readable(printed.stderr);
    if (exitCode === 0 || options.allowFailure)
      return { stdout: outputOf(printed.stdout, options.encoding), stderr, exitCode };
    const stdout = readable(printed.stdout);
    const ending = signal ? `was ended by ${signal}` : `exited with code ${exitCode}`;
    const said = (stderr.trim() || stdout.trim()).slice(-2000);
    const error = new TroupeError("COMMAND_FAILED", `The command ${ending}${said ? `: ${said}` : "."}`);
    throw Object.assign(error, { stdout, stderr, exitCode });
  });
}

function direct(use: string, program: string, args: Words = [], { stdin, allowOptions }: Options): Job {
  const argv = fillArguments(program, args, allowOptions);
  return { use, argv, shown: argv.map(quoteWord).join(" "), harm: judgeArguments(argv, stdin) };
}

const runCommand = durable<Options & { command: string | CommandText }>({
  description: "Runs a command with sh. Gives { stdout, stderr, exitCode }.",
  fields: { command: { type: "string", description: "The command.", required: true, words: true }, ...OPTIONS },
  perform({ command, ...options }, ctx, call) {
    const { shown, script } = fillCommand(command, options.allowOptions);
    const job = { use: "shell.run-command", shown, script, harm: judgeScript(shown, options.stdin) };
    return perform(job, options, ctx, call);
  },
});

const named = (program: string) =>
  durable<Options & { args?: Words }>({
    description: `Runs ${program} with no shell. Gives { stdout, stderr, exitCode }.`,
    fields: { args: ARGS, ...OPTIONS },
    perform: ({ args, ...options }, ctx, call) =>
      perform(direct(`shell.${program}`, program, args, options), options, ctx, call),
  });

export const shell: Adapter = {
  name: "shell",
  actions: {
    "run-command": runCommand,
    ...Object.fromEntries(["git", "npm", "pnpm", "cargo", "kubectl", "curl"].map((name) => [name, named(name)])),
  },
};

function printedFields(stdout: string): object {
  const json = jsonIn(stdout);
  return isObject(json) ? { ...(isPlain(json) && json), json } : {};
}

const cliTool = durable<Options & { bin: string; args?: Words }>({
  description: "Runs a program with no shell. Gives { stdout, stderr, exitCode }, and json if it printed some.",
  fields: {
    bin: { type: "string", description: "The program's name or path.", required: true },
    args: { ...ARGS, type: ["array", "string"], description: "The arguments." },
    ...OPTIONS,
  },
  async perform({ bin, args, ...options }, ctx, call) {
    const result = await perform(direct("cli.cli-tool", bin, args, options), options, ctx, call);
    return { ...printedFields(result.stdout), ...result };
  },
});

export const cli: Adapter = { name: "cli", actions: { "cli-tool": cliTool } };
