import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { jsonIn } from "#actors/common";
import { type Context, isObject, isPlain, TroupeError } from "#core";
import type { ActionCall, Adapter, AdapterContext, Field } from "../adapter.ts";
import { confirm, durable, inStep, optionsOf, refusal } from "../call.ts";
import { locateFolder } from "../files/workspace.ts";
import { CommandText } from "./command-text.ts";
import { judgeArguments, judgeScript } from "./destructive.ts";
import { fillCommand, quoteWord, splitWords, toArguments } from "./fill.ts";
import { type Exit, runProcess } from "./process.ts";

interface Options {
  cwd?: string;
  stdin?: string;
  timeoutMs?: number;
  maxOutputBytes?: number;
  env?: string | Record<string, unknown>;
  allowFailure?: boolean;
}

type Words = string | CommandText | unknown[];

/** What to run: a script for the shell, or a program with its arguments. */
type Job = { use: string; shown: string; harm: string | undefined } & ({ script: string } | { argv: string[] });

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
  const { stdin, timeoutMs = 60_000, maxOutputBytes = 10 * 2 ** 20 } = options;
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

async function perform(job: Job, options: Options, ctx: Context, call: ActionCall) {
  const { use, shown, harm } = job;
  const { cwd, stdin } = options;
  const bypassesStaging = call.byModel && optionsOf(ctx).stage;
  const reason = harm ? `It is destructive: ${harm}.` : bypassesStaging && "A command's changes cannot be staged.";
  if (reason) await confirm(ctx, call, cwd ? `${shown} (in ${cwd})` : shown, reason);

  return inStep(ctx, call, use, { shown, cwd, stdin }, async (context) => {
    ctx.emit("command", { node: context.nodeId, command: shown.slice(0, 4000).toWellFormed(), cwd: cwd ?? "." });
    const { signal, ...result } = await launch(job, options, context);
    if (result.exitCode === 0 || options.allowFailure) return result;
    const ending = signal ? `was ended by ${signal}` : `exited with code ${result.exitCode}`;
    const said = (result.stderr.trim() || result.stdout.trim()).slice(-2000);
    throw Object.assign(new TroupeError("COMMAND_FAILED", `The command ${ending}${said ? `: ${said}` : "."}`), result);
  });
}

function direct(use: string, program: string, args: Words = [], { stdin }: Options): Job {
  const isText = typeof args === "string" || args instanceof CommandText;
  const argv = [...toArguments(program), ...(isText ? splitWords(args) : toArguments(args))];
  return { use, argv, shown: argv.map(quoteWord).join(" "), harm: judgeArguments(argv, stdin) };
}

const runCommand = durable<Options & { command: string | CommandText }>({
  description: "Runs a command with sh. Gives { stdout, stderr, exitCode }.",
  fields: { command: { type: "string", description: "The command.", required: true, words: true }, ...OPTIONS },
  perform({ command, ...options }, ctx, call) {
    const { shown, script } = fillCommand(command);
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
