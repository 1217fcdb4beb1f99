import { existsSync } from "node:fs";
import { type EdgeEngineOptions, isEdgeFile, TroupeError } from "#troupe";
import { variable } from "#troupe/internal";
import { EXIT, hasCode } from "../../../cli/errors.ts";
import { type EdgeFlags, favourMemory } from "../cli.ts";

/** Where the current generation of ForestHub's engine keeps things. */
const BOOT_FILE = "/etc/foresthub/config.json";
const SECRETS_FILE = "/etc/foresthub/secrets.json";
const WORKSPACE = "/var/lib/foresthub/workspace";
const DEFAULT_PORT = "8081";
/** sysexits' EX_CONFIG, which tells a service manager not to restart. */
const BAD_CONFIGURATION = 78;

/** A bare `--http` means the port of ForestHub's engine. */
export const addressOf = (http: string | true | undefined): string | undefined =>
  typeof http === "string" ? http : (variable("ENGINE_ADDR") ?? (http && DEFAULT_PORT));

/** Parts a node's files into the ForestHub workflow that it boots with, and the others that it hosts. */
export async function planBoot(files: string[], flags: EdgeFlags) {
  const named: string[] = [];
  for (const file of files) if (await isEdgeFile(file)) named.push(file);
  if (named.length > 1) {
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `A node deploys one ForestHub workflow, not ${named.length}. Start the others with troupe run.`,
    );
  }
  const present = (path: string) => (existsSync(path) ? path : undefined);
  const workflow = named[0] ?? variable("ENGINE_CONFIG_FILE") ?? (files.length === 0 ? present(BOOT_FILE) : undefined);
  if (workflow !== undefined) favourMemory();
  const installed = workflow === BOOT_FILE;
  const options: EdgeEngineOptions = {
    strictExpressions: flags.strictExpressions,
    memoryDir: variable("ENGINE_MEMORY_DIR") ?? (installed ? WORKSPACE : undefined),
    boot: workflow && {
      workflow,
      mapping: flags.mapping ?? variable("ENGINE_DEPLOYMENT_MAPPING_FILE"),
      resources: flags.resources ?? variable("ENGINE_EXTERNAL_RESOURCES_FILE"),
      secrets: flags.secrets ?? (installed ? present(SECRETS_FILE) : undefined),
    },
  };
  /** What the process ends with if it cannot boot. */
  const exitCodeOf = (error: unknown) => {
    if (workflow === undefined || !(error instanceof TroupeError)) return undefined;
    const passes = hasCode(error, "BROKER_UNAVAILABLE", "SERVER_UNREACHABLE", "DEVICE_UNAVAILABLE", "DEVICE_BUSY");
    return passes ? EXIT.failed : named.length > 0 ? EXIT.refused : BAD_CONFIGURATION;
  };
  return { options, others: files.filter((file) => !named.includes(file)), exitCodeOf };
}
