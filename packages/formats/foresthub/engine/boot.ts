import { existsSync } from "node:fs";
import { EXIT, type NodePlan } from "#cli";
import { invalid } from "#actors/common";
import { hasCode, quote, TroupeError } from "#core";
import type { Host } from "#host";
import { variable } from "../api/variable.ts";
import type { ForestHubFlags } from "../cli.ts";
import { createEngine, type EngineOptions, reportBootError } from "./create.ts";
import { isForestHubFile } from "./deployment.ts";

/** Where the current generation of ForestHub's engine keeps things. */
const BOOT_FILE = "/etc/foresthub/config.json";
const SECRETS_FILE = "/etc/foresthub/secrets.json";
const WORKSPACE = "/var/lib/foresthub/workspace";
/** sysexits' EX_CONFIG, which tells a service manager not to restart. */
const BAD_CONFIGURATION = 78;
/** These may pass, so a restart is worth trying. */
const OUTAGES = ["BROKER_UNAVAILABLE", "SERVER_UNREACHABLE", "DEVICE_UNAVAILABLE", "DEVICE_BUSY"] as const;

const present = (path: string) => (existsSync(path) ? path : undefined);

/** Has `troupe node` run an engine, which boots with the ForestHub workflow among its files if there is one. */
export async function planBoot(host: Host, files: string[], flags: ForestHubFlags): Promise<NodePlan> {
  const named: string[] = [];
  for (const file of files) if (await isForestHubFile(host, file)) named.push(file);
  if (named.length > 1) {
    throw invalid(`A node deploys one ForestHub workflow, not ${named.length}. Start the others with troupe run.`);
  }
  const workflow = named[0] ?? variable("ENGINE_CONFIG_FILE") ?? (files.length === 0 ? present(BOOT_FILE) : undefined);
  const installed = workflow === BOOT_FILE;
  const options: EngineOptions = {
    name: flags.name,
    strictExpressions: flags.strictExpressions,
    memoryDir: variable("ENGINE_MEMORY_DIR") ?? (installed ? WORKSPACE : undefined),
    boot: workflow && {
      workflow,
      mapping: flags.mapping ?? variable("ENGINE_DEPLOYMENT_MAPPING_FILE"),
      resources: flags.resources ?? variable("ENGINE_EXTERNAL_RESOURCES_FILE"),
      secrets: flags.secrets ?? (installed ? present(SECRETS_FILE) : undefined),
    },
  };
  let hasEngine = false;
  return {
    files: named,
    hosts: workflow && "its deployed workflow",
    http: variable("ENGINE_ADDR"),
    async start(troupe, output) {
      hasEngine = true;
      const engine = await createEngine(host, { ...options, troupe });
      if (engine.run) output.note(`The deployed workflow is run ${quote(engine.run.id)}.`);
      return () => engine.close();
    },
    async failed(error) {
      // An engine reports its own failure to boot.
      if (!hasEngine) await reportBootError(options, error);
      if (workflow === undefined || !(error instanceof TroupeError)) return undefined;
      if (OUTAGES.some((code) => hasCode(error, code))) return EXIT.failed;
      return named.length > 0 ? EXIT.refused : BAD_CONFIGURATION;
    },
  };
}
