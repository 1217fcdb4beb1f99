import { isObject, isPlain, provide, recordOf, TroupeError } from "#core";
import type { Extension } from "#host";
import { storableUrls, type TeamHost, teamHost } from "./api/settings.ts";

export type TeamSettings = TeamHost;

export type TeamRunOptions = Pick<TeamHost, "urls">;

export interface TeamLoadOptions {
  /** Which of several teams. Default: the first to run, and all to host. */
  team?: string;
}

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

export const teams: Extension<TeamSettings, TeamRunOptions, TeamLoadOptions> = {
  name: "teams",
  looks: 'an ArkTeam file, with "kind: ArkTeam"',
  claims: ({ Kind, KIND, kind = Kind ?? KIND, metadata }) =>
    typeof kind === "string" && (metadata !== undefined || /^(Ark|Swarm)[A-Z]/i.test(kind)),
  spansFiles: true,
  load: async () => (await import("./read/format.ts")).teamFormat,

  // `problemOf` checks the values.
  settings: { artifactStore: "any", artifactBaseDir: "any", semanticValidate: "any", urls: "any" },
  runOptions: { urls: recordOf("string") },
  loadOptions: { team: "string" },
  services(settings) {
    const problem = problemOf(settings);
    if (problem) throw new TroupeError("INVALID_ARGUMENT", problem);
    const { artifactStore, artifactBaseDir, semanticValidate, urls } = settings;
    return [provide(teamHost, { artifactStore, artifactBaseDir, semanticValidate, urls })];
  },
  storable: (options) => (options.urls ? { ...options, urls: storableUrls(options.urls) } : options),
  volatile: {
    fields: ["duration_ms", "elapsedMs", "elapsed"],
    paths: /^shared\.steps\.step:.*\.(taskID|startTime|completionTime)$/,
  },
};
