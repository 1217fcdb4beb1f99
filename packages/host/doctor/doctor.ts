import { checkOptions, type OptionRules } from "#core";
import type { Host } from "../host.ts";
import type { LoadOptions } from "../load-options.ts";
import { loadAll } from "../load.ts";
import { checkOpenValues, type OpenOptions } from "../open-options.ts";
import { checkDevices } from "./devices.ts";
import { type Finding, findingsOf } from "./finding.ts";
import { checkFolder } from "./folder.ts";
import { checkModules, checkNode } from "./installation.ts";
import { checkKeyFiles, checkModelKeys } from "./keys.ts";
import { checkServers } from "./servers.ts";

export interface DoctorOptions extends OpenOptions {
  /** The addresses of the servers' monitoring ports, for servers that do not tell this user their settings. */
  monitor?: string | readonly string[];
  /** Workflows' files, which must load. */
  files?: readonly string[];
  /** How to load them. */
  load?: LoadOptions;
}

const optionsOf = (host: Host): OptionRules<DoctorOptions> => ({
  ...host.openOptions,
  monitor: ["string", "list"],
  files: "list",
  load: host.loadOptions,
});

export interface Diagnosis {
  /** Whether no check failed. There may be warnings. */
  ok: boolean;
  checks: Finding[];
}

async function checkWorkflows(host: Host, { files = [], load }: DoctorOptions): Promise<Finding[]> {
  const { ok, failure } = findingsOf("workflows");
  if (files.length === 0) return [];
  return loadAll(host, files, load).then(
    (hosted) => [ok(`They load: ${hosted.map(({ id }) => id).join(", ")}.`)],
    (error: unknown) => [failure(error, "Correct the file. troupe check lists the faults of all of them.")],
  );
}

export async function diagnose(host: Host, options: DoctorOptions): Promise<Diagnosis> {
  checkOptions("doctor()", options, optionsOf(host));
  checkOpenValues(options);
  const { nats, data } = options;
  // One at a time: loading a module would hold up the answers that a server is timed on.
  const checks = [
    checkNode(),
    ...checkModules(nats === undefined),
    ...(await (nats === undefined ? checkFolder(data) : checkServers(nats, options))),
    ...(await checkDevices(host, options)),
    ...checkKeyFiles(options),
    ...(await checkModelKeys(options)),
    ...(await checkWorkflows(host, options)),
  ];
  return { ok: checks.every(({ status }) => status !== "fail"), checks };
}
