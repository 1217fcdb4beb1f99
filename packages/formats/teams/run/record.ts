import type { SkippedServer } from "#actors/tools";
import { type Context, describeError, TroupeError } from "#core";
import type { ModelUsage } from "#models";

/** What a team's run tells of itself: its steps' records, which are shared state, and its events. */

export type TeamStepPhase = "Pending" | "Running" | "Succeeded" | "Failed" | "Skipped";

export interface TokenUsage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
}

export interface TeamStep {
  name: string;
  phase: TeamStepPhase;
  /** Empty until the step has succeeded. */
  output: string;
  /** The output before the step's context policy. */
  rawOutput?: string;
  /** The JSON that was found in the output of a step with an `outputSchema`. */
  outputJSON?: string;
  taskID?: string;
  startTime?: string;
  completionTime?: string;
  /** Why it failed, or what was wrong with a condition. */
  message?: string;
  /** How often its loop has repeated it. */
  iterations?: number;
  /** With rejected attempts, earlier repeats, judges and routers. */
  tokenUsage?: TokenUsage;
  /** `null` if a model has no price. */
  costUSD?: number | null;
  /** How many outputs were rejected. */
  validationAttempts?: number;
  validationMessage?: string;
  /** Locations, by name. */
  artifacts?: Record<string, string>;
  /** The MCP servers that were down in its last attempt, which its agent went on without. */
  skippedServers?: SkippedServer[];
  resolvedAgent?: string;
  selectedCapability?: string;
  routingReason?: string;
  /** The role that handed over this task, which is then no step of the pipeline. */
  delegatedBy?: string;
}

/** The data of the custom event `team.step`. */
export interface StepChange {
  team: string;
  step: string;
  /** `Pending` stands for a rejected output that will be tried again. */
  phase: Exclude<TeamStepPhase, "Skipped">;
  output: string;
  tokens: TokenUsage;
  costUSD: number | null;
  /** In milliseconds. */
  elapsed: number;
  err?: string;
  validated: boolean;
  retryCount: number;
}

export const STEP_EVENT = "team.step";

/** How `result.steps` shows a step that was under way when its run was cancelled, or stopped by a budget from outside. */
export const STEPS_REPORT = {
  unfinished: { phase: "Running" },
  becomes: { phase: "Failed", message: "The run was stopped." },
};

export type Steps = Record<string, TeamStep>;

/** An object would put names that are numbers first, and the records must keep the file's order. */
export const stepKey = (name: string): string => `step:${name}`;

export const readSteps = async (ctx: Context): Promise<Steps> => (await ctx.shared.get<Steps>("steps")) ?? {};

export const timeOf = (ms: number): string => new Date(ms).toISOString();

export const tokensOf = ({ inputTokens, outputTokens }: Omit<ModelUsage, "costUsd">): TokenUsage => ({
  inputTokens,
  outputTokens,
  totalTokens: inputTokens + outputTokens,
});

export const usageOf = ({ tokenUsage, costUSD = 0 }: TeamStep): ModelUsage => ({
  inputTokens: tokenUsage?.inputTokens ?? 0,
  outputTokens: tokenUsage?.outputTokens ?? 0,
  costUsd: costUSD,
});

type KnownChange = Pick<StepChange, "team" | "step" | "phase"> & Partial<StepChange>;

function changeOf(known: KnownChange): StepChange {
  const tokens = tokensOf({ inputTokens: 0, outputTokens: 0 });
  return { output: "", tokens, costUSD: 0, elapsed: 0, validated: false, retryCount: 0, ...known };
}

export const announce = (ctx: Context, change: KnownChange): void => ctx.emit(STEP_EVENT, changeOf(change));

/** The last event of a step that was interrupted. */
export function interruptionOf(team: string, step: TeamStep, err: string, now: number): StepChange {
  const elapsed = step.startTime ? now - Date.parse(step.startTime) : 0;
  return changeOf({ team, step: step.name, phase: "Failed", err, elapsed, retryCount: step.validationAttempts ?? 0 });
}

/** Why a run failed. */
export interface Fault {
  /** As the run's `Ready` condition names it. */
  reason: string;
  code: string;
  message: string;
  step?: string;
  /** The budget that was spent. */
  budget?: { name: string; tokens: number; used: number; resetsInMinutes: number };
}

/** A failure with a reason of its own. Any other error is `StepFailed`. */
export class TeamError extends TroupeError {
  constructor(readonly fault: Fault) {
    super(fault.code, fault.message);
  }
}

/** Throws again what is a fault of the program, and not of the team. */
export function faultOf(error: unknown, reason = "StepFailed"): Fault {
  if (error instanceof TeamError) return error.fault;
  const { code, message } = describeError(error);
  if (code === "REPLAY_DIVERGED") throw error;
  return { reason, code, message };
}
