import type { Command } from "commander";
import { type ApiOptions, serveApi } from "#server";
import { type Executor, type Troupe, TroupeError, type Workflow } from "#troupe";
import { type FeatureFlags, permissionsOf, runOptionsOf } from "../features/index.ts";
import { sourceOf } from "../source.ts";

export interface ApiFlags extends FeatureFlags {
  httpToken?: string;
  api?: boolean;
  allowBackups?: boolean;
}

export const TOKEN_HINT = "Set TROUPE_HTTP_TOKEN, or give --http-token.";

export const withTokenFlag = (command: Command): Command =>
  command.option("--http-token <text>", "what the HTTP API demands; needed off loopback (TROUPE_HTTP_TOKEN)");

export const withBackupsFlag = (command: Command): Command =>
  command.option("--allow-backups", "let the HTTP API back the store up, and restore an empty one");

export const withApiFlags = (command: Command): Command =>
  withBackupsFlag(withTokenFlag(command)).option(
    "--api",
    "with --http, serve the HTTP API and the console too; a token implies it",
  );

export function apiOptionsOf(hosted: (Workflow | Executor)[], files: string[], flags: ApiFlags): ApiOptions {
  const workflows = hosted.filter((each) => each.kind === "workflow");
  return {
    token: flags.httpToken ?? (process.env.TROUPE_HTTP_TOKEN || undefined),
    workflows,
    allowBackups: flags.allowBackups,
    // `resume` can tell which workflow the files stand for only if there is one.
    start: {
      options: { ...runOptionsOf(flags), ...permissionsOf(flags) },
      source: sourceOf(workflows.length === 1 ? files : [], flags),
    },
  };
}

/** Only when asked: a proxy that was set up for a node's webhooks would look like this machine, and open the API to all. */
export function offerApi(troupe: Troupe, options: ApiOptions, { api }: ApiFlags): void {
  if (!api && (options.token === undefined || !troupe.http)) return;
  if (!troupe.http) throw new TroupeError("INVALID_ARGUMENT", "--api needs --http.");
  serveApi(troupe, options);
}
