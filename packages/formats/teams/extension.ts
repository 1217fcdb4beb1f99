import { storableUrls, type TeamHost, teamHost } from "./run/services/index.ts";
import { isObject, isPlain, type OptionRules, provide, type Provision, recordOf, TroupeError } from "#core";

export type TeamSettings = TeamHost;

export type TeamRunOptions = Pick<TeamHost, "urls">;

export const TEAM_RUN_OPTIONS: OptionRules<TeamRunOptions> = { urls: recordOf("string") };

/** A run's options, which have been checked, as they are stored. */
export function storableOptions(options: TeamRunOptions): TeamRunOptions {
  return options.urls ? { ...options, urls: storableUrls(options.urls) } : options;
}

/** `problemOf` checks the values. */
export const TEAM_SETTINGS: OptionRules<TeamSettings> = {
  artifactStore: "any",
  artifactBaseDir: "any",
  semanticValidate: "any",
  urls: "any",
};

function problemOf({ artifactStore: store, artifactBaseDir = ".", semanticValidate, urls = {} }: TeamSettings) {
  const isStore = isObject(store)
    ? typeof store.put === "function"
    : store === undefined || (typeof store === "string" && store !== "");
  if (!isStore) return "artifactStore must be a folder, or have put(key, bytes) and get(location).";
  if (typeof artifactBaseDir !== "string" || artifactBaseDir === "") return "artifactBaseDir must be a folder.";
  if (semanticValidate !== undefined && typeof semanticValidate !== "function")
    return "semanticValidate must be a function.";
  return isPlain(urls) && Object.values(urls).every((to) => typeof to === "string")
    ? undefined
    : "urls must give a URL for each host.";
}

export function teamServices(settings: TeamSettings): Provision[] {
  const problem = problemOf(settings);
  if (problem) throw new TroupeError("INVALID_ARGUMENT", problem);
  const { artifactStore, artifactBaseDir, semanticValidate, urls } = settings;
  return [provide(teamHost, { artifactStore, artifactBaseDir, semanticValidate, urls })];
}
