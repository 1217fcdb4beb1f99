import type { TeamRun } from "./api/record.ts";
import type { RunTeamOptions } from "./api/run-team.ts";
import type { TeamSource } from "./api/sources.ts";

export { readArtifact } from "./run/services/index.ts";
export type { ArtifactStore, SemanticValidator } from "./run/services/index.ts";
export type { StepChange as TeamStepChange, TeamCondition, TeamStep, TeamStepPhase, TokenUsage } from "./run/index.ts";
export type { TeamRun, TeamRunStatus, TeamStepEvent } from "./api/record.ts";
export type { RunTeamOptions, TeamSource };

/** Runs an ArkTeam to its end, and gives its record, also when it has failed. It throws what a run is refused for. */
export async function runTeam(team: TeamSource, options?: RunTeamOptions): Promise<TeamRun> {
  return (await import("./api/run-team.ts")).runTeam(team, options);
}
