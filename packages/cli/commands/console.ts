import type { Command } from "commander";
import { serveApi } from "#server";
import { TroupeError } from "#troupe";
import type { Cli } from "../cli.ts";
import { type ApiFlags, apiOptionsOf, TOKEN_HINT, withBackupsFlag, withTokenFlag } from "../console/api-flags.ts";
import { RunProcesses, runProcessCommand } from "../console/run-processes.ts";
import { hasCode } from "../errors.ts";
import { existingFolder } from "../features/adapters.ts";
import { withFeatureFlags } from "../features/index.ts";
import { DRAIN_MS, type NodeFlags, withNodeFlags } from "../flags/node.ts";
import { interruption } from "../interruption.ts";
import { loadHosted } from "../source.ts";
import type { StoreFlags } from "../store.ts";
import { watchFlag, type WatchFlags, watching } from "../watch/flag.ts";

interface ConsoleFlags extends NodeFlags, ApiFlags, WatchFlags {
  http: string;
}

const DEFAULT_ADDRESS = "127.0.0.1:7420";

/** With no NATS to log in to, `--token` can only mean the API's. */
function takeToken(command: Command): string | undefined {
  const { token, data, nats } = command.optsWithGlobals<StoreFlags>();
  if (nats !== undefined || (data === undefined && process.env.TROUPE_NATS)) return undefined;
  command.parent?.setOptionValue("token", undefined);
  return token;
}

async function serve(cli: Cli, files: string[], flags: ConsoleFlags, command: Command): Promise<void> {
  flags.httpToken ??= takeToken(command);
  const { output, store } = cli;
  const hosted = files.length > 0 ? await loadHosted(files, flags) : [];
  const troupe = await store.open(flags, {
    serving: { http: flags.http, triggers: false, workspace: existingFolder(flags.workspace) },
  });
  const interrupted = interruption();

  const { data } = command.optsWithGlobals<StoreFlags>();
  const runProcesses = store.onNats ? undefined : new RunProcesses(output, data === undefined ? [] : ["--data", data]);
  try {
    serveApi(troupe, { ...apiOptionsOf(hosted, files, flags), onWork: runProcesses?.take });
  } catch (error) {
    throw hasCode(error, "TOKEN_REQUIRED") ? new TroupeError(error.code, `${error.message} ${TOKEN_HINT}`) : error;
  }
  await troupe.host(...hosted);

  const url = troupe.http?.url ?? "";
  output.note("The console is ready. Ctrl-C stops it.");
  output.result({ url, http: troupe.http }, () => url);

  await interrupted;
  await Promise.all([runProcesses?.stop(), store.close({ graceMs: DRAIN_MS })]);
}

export function consoleCommand(cli: Cli): void {
  withFeatureFlags(withNodeFlags(withBackupsFlag(withTokenFlag(cli.command("console").addOption(watchFlag())))))
    .description("serve the web console and the HTTP API, until stopped")
    .argument("[file...]", "workflows that it can start, and works on as a node")
    .option("--http <address>", "serve on PORT or HOST:PORT", DEFAULT_ADDRESS)
    .action((files: string[], flags: ConsoleFlags, command: Command) =>
      watching(cli, flags.watch, () => serve(cli, files, flags, command)),
    );
  runProcessCommand(cli);
}
