import { isMapping, valueAt } from "#formats/common";
import type { RunResult } from "#runtime";
import {
  type Input,
  interruptionOf,
  type StepChange,
  type TeamCondition,
  type TeamStep,
  timeOf,
  tokensOf,
  type TokenUsage,
} from "../run/index.ts";

export interface TeamRunStatus {
  /** A cancelled run is `Failed`, for the reason `Cancelled`. */
  phase: "Succeeded" | "Failed";
  steps: TeamStep[];
  output: string;
  startTime: string;
  completionTime: string;
  totalTokenUsage: TokenUsage;
  /** `null` if a model has no price. */
  totalCostUSD: number | null;
  conditions: TeamCondition[];
}

/** An `ArkRun`. The fields of its `status` also stand at its top. */
export interface TeamRun extends TeamRunStatus {
  id: string;
  kind: "ArkRun";
  metadata: { name: string };
  /** The team as it was at the start, with the input that it got. */
  spec: { teamRef: string; teamGeneration: number; input: Input } & Partial<Record<(typeof COPIED)[number], unknown>>;
  status: TeamRunStatus;
}

/** Each field also has the name that ArkTeam gives it, which begins with a capital. */
export type TeamStepEvent = StepChange & { [Name in keyof StepChange as Capitalize<Name>]: StepChange[Name] };

const COPIED = ["pipeline", "roles", "routing", "output", "timeoutSeconds", "maxTokens"] as const;

export function toStepEvent(change: StepChange): TeamStepEvent {
  const capitalized = Object.entries<unknown>({ ...change }).map(([name, value]) => [
    name.replace(/^./, (first) => first.toUpperCase()),
    value,
  ]);
  return { ...change, ...Object.fromEntries(capitalized) } as TeamStepEvent;
}

type TeamResult = RunResult & Partial<Pick<TeamRunStatus, "steps" | "conditions">>;

/** A run that was cancelled, or stopped by a budget from outside, has had no turn to settle its records. */
const isUnsettled = ({ phase, completionTime }: TeamStep) => phase === "Failed" && completionTime === undefined;

/** The events that such a run could not send. */
export const unsentEvents = ({ workflow, steps = [], error, updatedAt }: TeamResult): TeamStepEvent[] =>
  steps.filter(isUnsettled).map((step) => toStepEvent(interruptionOf(workflow, step, error?.message ?? "", updatedAt)));

function statusOf(result: TeamResult, names: string[]): TeamRunStatus {
  const { status, output, error, usage, createdAt, updatedAt } = result;
  const { steps = names.map((name): TeamStep => ({ name, phase: "Pending", output: "" })), conditions } = result;
  const [completionTime, message] = [timeOf(updatedAt), error?.message ?? ""];
  const reason =
    status === "cancelled" ? "Cancelled" : error?.code === "BUDGET_EXCEEDED" ? "BudgetExceeded" : "StepFailed";
  return {
    phase: status === "done" ? "Succeeded" : "Failed",
    steps: steps.map((step) => (isUnsettled(step) ? { ...step, message, completionTime } : step)),
    output: typeof output === "string" ? output : "",
    startTime: timeOf(createdAt),
    completionTime,
    totalTokenUsage: tokensOf({ inputTokens: usage.inputTokens ?? 0, outputTokens: usage.outputTokens ?? 0 }),
    totalCostUSD: usage.costUsd === undefined ? 0 : usage.costUsd,
    conditions:
      conditions && status !== "cancelled" ? conditions : [{ type: "Ready", status: "False", reason, message }],
  };
}

export function toTeamRun(result: RunResult, team: { document: unknown; input: Input; steps: string[] }): TeamRun {
  const [written, generation] = [valueAt(team.document, ["spec"]), valueAt(team.document, ["metadata", "generation"])];
  const copied = Object.entries(isMapping(written) ? written : {}).filter(([key]) =>
    COPIED.some((each) => each === key),
  );
  const status = statusOf(result, team.steps);
  const spec = {
    teamRef: result.workflow,
    teamGeneration: typeof generation === "number" ? generation : 1,
    input: team.input,
    ...Object.fromEntries(copied),
  };
  return { id: result.id, kind: "ArkRun", metadata: { name: result.id }, spec, status, ...status };
}
