import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { TroupeError } from "#troupe";
import type { Cli } from "./cli.ts";
import { backupCommands } from "./commands/backup.ts";
import { check } from "./commands/check.ts";
import { consoleCommand } from "./commands/console.ts";
import { conversation } from "./commands/conversation.ts";
import { devices } from "./commands/devices.ts";
import { diff } from "./commands/diff.ts";
import { doctor } from "./commands/doctor.ts";
import { edits } from "./commands/edits.ts";
import { erase } from "./commands/erase.ts";
import { fleet } from "./commands/fleet.ts";
import { fork } from "./commands/fork.ts";
import { graph } from "./commands/graph.ts";
import { history } from "./commands/history.ts";
import { init } from "./commands/init.ts";
import { mcp } from "./commands/mcp.ts";
import { node } from "./commands/node.ts";
import { nodes } from "./commands/nodes.ts";
import { prune } from "./commands/prune.ts";
import { replay } from "./commands/replay.ts";
import { resume } from "./commands/resume.ts";
import { retry } from "./commands/retry.ts";
import { run } from "./commands/run.ts";
import { runs } from "./commands/runs.ts";
import { show } from "./commands/show.ts";
import { steering } from "./commands/steering.ts";
import { sweep } from "./commands/sweep.ts";
import { exportCommand, importCommand } from "./commands/transfer.ts";
import { triggers } from "./commands/triggers.ts";
import { loadDotenv } from "./dotenv.ts";
import { EXIT } from "./exit-codes.ts";
import { withConnectionFlags } from "./flags/connection.ts";
import type { Output } from "./print/output.ts";
import { Store, type StoreFlags } from "./store.ts";
import { isWatched, reportToSupervisor } from "./watch/watched.ts";

const COMMANDS = [
  init,
  run,
  resume,
  retry,
  node,
  nodes,
  fleet,
  triggers,
  runs,
  show,
  history,
  steering,
  fork,
  conversation,
  sweep,
  diff,
  replay,
  exportCommand,
  importCommand,
  backupCommands,
  edits,
  devices,
  consoleCommand,
  mcp,
  prune,
  erase,
  check,
  graph,
  doctor,
];

/** Known before parsing, since a refused flag is reported as JSON too. */
export function wantsJson(args: string[]): boolean {
  return args.slice(0, args.includes("--") ? args.indexOf("--") : undefined).includes("--json");
}

function usageError({ code, message }: CommanderError): TroupeError {
  if (code === "commander.help") return new TroupeError("INVALID_ARGUMENT", "Name one of these commands.");
  const problem = message.replace(/^error: (.)/, (_, first: string) => first.toUpperCase()).replace(/\.?(\n|$)/, ". ");
  const hint = /^Unknown option '-[^-]/.test(problem) ? " Put -- before an id that starts with a dash." : "";
  return new TroupeError("INVALID_ARGUMENT", `${problem.trim()}${hint} See troupe --help.`);
}

/** Gives the exit code. */
export async function runProgram(args: string[], output: Output): Promise<number> {
  if (isWatched) await reportToSupervisor();
  await loadDotenv();
  const { version } = createRequire(import.meta.url)("troupe/package.json") as { version: string };
  const program = new Command("troupe")
    .description("Runs durable workflows, embedded or across processes on NATS.")
    .option("--data <dir>", "the embedded store's folder (TROUPE_DATA; default: .troupe)")
    .option("--nats <url>", "use this NATS server instead (TROUPE_NATS)")
    .option("--namespace <name>", "keeps deployments on one NATS server apart (TROUPE_NAMESPACE)");
  withConnectionFlags(program)
    .option("--json", "print one JSON value")
    .version(version, "--version", "print the version")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeOut: (text) => output.result(text.trimEnd(), () => text), outputError: () => undefined })
    .exitOverride();

  let store: Store | undefined;
  const cli: Cli = {
    output,
    exitCode: EXIT.done,
    command: (name, options) => program.command(name, options),
    get store() {
      return (store ??= new Store(program.opts<StoreFlags>(), process.env, output));
    },
  };
  for (const define of COMMANDS) define(cli);

  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) throw usageError(error);
  } finally {
    await store?.close();
  }
  return cli.exitCode;
}
