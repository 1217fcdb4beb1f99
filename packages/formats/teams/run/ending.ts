import { type Context, describeError, quote } from "#core";
import { addUsage, type ModelUsage, NO_USAGE } from "#models";
import { type Input, readInput } from "./input.ts";
import type { TeamPlan } from "./plan.ts";
import { renderField, templateData } from "./prompts.ts";
import {
  announce,
  type Fault,
  faultOf,
  interruptionOf,
  readSteps,
  stepKey,
  type Steps,
  timeOf,
  tokensOf,
  usageOf,
} from "./record.ts";

/** What came of a team's run. */
export interface Ending {
  output: string;
  fault?: Fault;
  usage: ModelUsage;
  elapsedMs: number;
}

export interface TeamCondition {
  type: "Ready";
  status: "True" | "False";
  reason: string;
  message: string;
}

/** Why the kernel stopped the steps. */
function interruption({ name, timeoutMs = 0, maxTokens = 0 }: TeamPlan, error: unknown, used: number): Fault {
  const { code, message } = describeError(error);
  if (code === "TIMEOUT")
    return { reason: "TimedOut", code, message: `The team ${quote(name)} timed out after ${timeoutMs / 1000} s.` };
  if (code !== "BUDGET_EXCEEDED") return faultOf(error);
  const budget = {
    name,
    tokens: maxTokens,
    used: Math.max(used, Number(/has used (\d+)/.exec(message)?.[1] ?? 0)),
    resetsInMinutes: 0,
  };
  return {
    reason: "BudgetExceeded",
    code,
    message: `The team ${quote(name)} has used ${budget.used} tokens, and its maxTokens is ${maxTokens}.`,
    budget,
  };
}

function failUnfinished(ctx: Context, plan: TeamPlan, steps: Steps, fault: Fault | undefined, now: number): void {
  const message = fault?.message ?? "The task that had handed it over was stopped.";
  for (const [key, step] of Object.entries(steps)) {
    if (step.phase !== "Running" && !(step.phase === "Pending" && fault?.reason === "TimedOut")) continue;
    ctx.shared.merge("steps", { [key]: { ...step, phase: "Failed", message, completionTime: timeOf(now) } });
    announce(ctx, interruptionOf(plan.name, step, message, now));
  }
}

function outputOf(plan: TeamPlan, input: Input, steps: Steps): Pick<Ending, "output" | "fault"> {
  const { output } = plan;
  if (typeof output !== "object") return { output: output === undefined ? "" : (steps[stepKey(output)]?.output ?? "") };
  try {
    return { output: renderField(output, templateData(plan, input, steps, "plain")) };
  } catch (error) {
    return { output: "", fault: faultOf(error, "OutputFailed") };
  }
}

/** Sets up the records, has `runSteps` run, and settles the records however that ends. */
export async function runRecorded(
  ctx: Context,
  plan: TeamPlan,
  input: Input,
  runSteps: () => Promise<unknown>,
): Promise<Ending> {
  const startedAt = ctx.now();
  ctx.shared.set("input", input);
  ctx.shared.set(
    "steps",
    Object.fromEntries(plan.steps.map(({ name }) => [stepKey(name), { name, phase: "Pending", output: "" }])),
  );
  const stopped = await runSteps().then(
    () => undefined,
    (error: unknown) => ({ error }),
  );

  const [steps, [failed] = []] = await Promise.all([readSteps(ctx), ctx.shared.get<Fault[]>("faults")]);
  const [now, usage] = [ctx.now(), Object.values(steps).map(usageOf).reduce(addUsage, NO_USAGE)];
  const fault = stopped
    ? interruption(plan, stopped.error, tokensOf(usage).totalTokens)
    : failed && { ...failed, message: `The step ${quote(failed.step ?? "")} failed: ${failed.message}` };
  failUnfinished(ctx, plan, steps, fault, now);

  const ending = {
    ...(fault ? { output: "", fault } : outputOf(plan, await readInput(ctx, plan), steps)),
    usage,
    elapsedMs: now - startedAt,
  };
  const { reason = "Succeeded", message = "All steps are done." } = ending.fault ?? {};
  ctx.shared.set("conditions", [
    { type: "Ready", status: ending.fault ? "False" : "True", reason, message } satisfies TeamCondition,
  ]);
  return ending;
}
