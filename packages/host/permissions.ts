// A run's permissions are what a person allows it: the cloud, unhidden values, private hosts and unasked destructive
// actions. The first three are stored in its option `leave`.
import { type WebAccess, webAccess } from "#actors/tools";
import { isPlain, type ServiceFilter } from "#core";
import { type ModelConfig, modelConfig, Sanitizer } from "#models";
import type { RuntimeOptions } from "#runtime";
import type { Settings } from "./settings.ts";

const CLOUD = "cloud";
const hostPermission = (host: string) => `host:${host}`;

function revealPermissions({ sanitizer }: Settings): string[] {
  if (sanitizer === false) return ["reveal:all"];
  return Object.entries(isPlain(sanitizer) ? sanitizer : {}).flatMap(([kind, on]) =>
    on === false ? `reveal:${kind}` : [],
  );
}

/** The run option that records which of a node's settings were given for this run. It opens nothing by itself. */
export function permissionsOption(settings: Settings): { leave?: string[] } {
  const hosts = [settings.allowHosts ?? []].flat().map(hostPermission);
  const permissions = [...(settings.allowCloud ? [CLOUD] : []), ...revealPermissions(settings), ...hosts];
  return permissions.length > 0 ? { leave: permissions } : {};
}

/**
 * A process that is opened for one run works on others too: on NATS, and through keyed actors. This filter gives its
 * permissions only to runs that were given the same, and to those that it was told to resume (`own`, by their seeds).
 */
export function permissionsFilter(settings: Settings, own: ReadonlySet<string>): ServiceFilter {
  const revealed = revealPermissions(settings);
  let hiding: Sanitizer | undefined;
  const hidingAll = () => {
    const options = isPlain(settings.sanitizer) ? Object.entries(settings.sanitizer) : [];
    return (hiding ??= new Sanitizer(Object.fromEntries(options.filter(([, value]) => value !== false))));
  };

  return (name, value, run) => {
    if ((name !== modelConfig.name && name !== webAccess.name) || own.has(run.seed)) return value;
    const has = (wanted: string) => Array.isArray(run.options.leave) && run.options.leave.includes(wanted);
    if (name === webAccess.name) {
      const access = value as WebAccess;
      return { ...access, allowHosts: [access.allowHosts ?? []].flat().filter((host) => has(hostPermission(host))) };
    }
    const config = value as ModelConfig;
    const sanitizer = revealed.every(has) ? config.sanitizer : hidingAll();
    return { ...config, allowCloud: config.allowCloud && has(CLOUD), sanitizer };
  };
}

const WITHDRAWN_FLAGS = { fork: /^--yes$/, import: /^(?:-y$|--(?:yes|allow-cloud|allow-host|reveal)\b)/ };

/** A board's run may choose among the models that the hub allows, and may hold itself back. The rest is the hub's to say. */
const boardsChoices = ({ provider, model, stage, mcp }: Record<string, unknown>) => ({
  ...(typeof provider === "string" && { provider }),
  ...(typeof model === "string" && { model }),
  ...(stage === true && { stage }),
  ...(mcp === false && { mcp }),
});

/** An import comes from a store where someone else decided. A fork may make other destructive calls than its original. */
export const withoutPermissions: NonNullable<RuntimeOptions["withoutPermissions"]> = (field, value, copy) => {
  if (copy === "board") return isPlain(value) ? boardsChoices(value) : {};
  if (!isPlain(value)) return value;
  if (field === "source") {
    const flags: unknown[] = Array.isArray(value.flags) ? value.flags : [];
    const kept = flags.filter((flag) => !WITHDRAWN_FLAGS[copy].test(String(flag)));
    return kept.length === flags.length ? value : { ...value, flags: kept };
  }
  const { yes, leave, ...others } = value;
  if (!yes && (leave === undefined || copy === "fork")) return value;
  return {
    ...others,
    ...(yes ? { yesWithdrawn: true } : {}),
    ...(leave !== undefined && copy === "fork" && { leave }),
  };
};
