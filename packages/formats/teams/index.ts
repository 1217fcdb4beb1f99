import type * as Teams from "./api/run-team.ts";
import type * as Artifacts from "./run/artifact-stores.ts";

export type { TeamRun, TeamStepEvent } from "./api/record.ts";
export type { RunTeamOptions } from "./api/run-team.ts";
export type { ArtifactStore, SemanticValidator } from "./api/settings.ts";
export type { TeamSource } from "./api/sources.ts";

export const runTeam: typeof Teams.runTeam = async (...args) => (await import("./api/run-team.ts")).runTeam(...args);

/** The bytes at a location from a step's `artifacts`. `node` is what `open` gave, or a handler's context. */
export const readArtifact: typeof Artifacts.readArtifact = async (...args) =>
  (await import("./run/artifact-stores.ts")).readArtifact(...args);
