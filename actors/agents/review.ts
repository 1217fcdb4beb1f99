import { invalid } from "#actors/common";
import { asProperty } from "#actors/tools";
import { type Context, hasCode, type JsonSchema, type OptionRules, quote, service, TroupeError } from "#core";

const CONFIDENCE_TYPES = ["verbalized", "token_level", "calibrated"] as const;

export interface ReviewOptions {
  /** Confidence above this passes unseen. Default: 0.9. */
  autoApproveAbove?: number;
  /** With `reviewHigh`, the band meant for a person. A confidence in a gap beside it goes to a person too. */
  reviewLow?: number;
  reviewHigh?: number;
  /** Confidence below this is withheld, also if the model escalates. Default: 0.5. */
  suppressBelow?: number;
  /** The one kind of confidence that the model may state. Default: any. */
  confidenceType?: (typeof CONFIDENCE_TYPES)[number];
  /** For each model call. */
  maxInferenceMs?: number;
  /** Copied into the review's events. */
  contractVersion?: string | number;
  /** How long a person has to answer. Default: for ever. */
  timeoutMs?: number;
}

/** What the model must return. */
export interface Verdict {
  primary_output: unknown;
  confidence: number;
  confidence_type: string;
  escalate: boolean;
  reasoning?: string | null;
}

export type ReviewDecision = "auto_approve" | "human_review" | "suppress";

/** Whether this node may ask for reviews. A run says the same with its option `review`. */
export const reviewAvailable = service<boolean>({ name: "troupe.review", create: () => true });

const THRESHOLDS = ["suppressBelow", "reviewLow", "reviewHigh", "autoApproveAbove"] as const;

/** `reviewProblem` checks the values that are `any` here. */
export const REVIEW_OPTIONS: OptionRules<ReviewOptions> = {
  suppressBelow: "any",
  reviewLow: "any",
  reviewHigh: "any",
  autoApproveAbove: "any",
  confidenceType: "any",
  maxInferenceMs: "number",
  contractVersion: ["string", "number"],
  timeoutMs: "number",
};

const WITHHELD = ["REVIEW_SUPPRESSED", "REVIEW_REJECTED", "REVIEW_UNAVAILABLE"] as const;

/** What stands in for a withheld output. Any other error is thrown on, and so is this one if there is no fallback. */
export function fallbackFor(error: unknown, review: ReviewOptions | undefined): unknown {
  if (WITHHELD.some((code) => hasCode(error, code)) && review && "fallback" in review) return review.fallback;
  throw error;
}

const givenThresholds = (review: ReviewOptions) => THRESHOLDS.flatMap((name) => review[name] ?? []);

export function reviewProblem(review: ReviewOptions): string | undefined {
  const given = givenThresholds(review);
  if (!given.every((value, index) => typeof value === "number" && value >= (given[index - 1] ?? 0) && value <= 1))
    return `The thresholds must be numbers with 0 <= ${THRESHOLDS.join(" <= ")} <= 1.`;
  const { confidenceType = "verbalized", maxInferenceMs = 1, timeoutMs = 1 } = review;
  if (!CONFIDENCE_TYPES.includes(confidenceType))
    return `confidenceType must be one of ${CONFIDENCE_TYPES.join(", ")}.`;
  return maxInferenceMs > 0 && timeoutMs > 0 ? undefined : "maxInferenceMs and timeoutMs must be above 0.";
}

export function checkReview(review: ReviewOptions): void {
  const problem = reviewProblem(review);
  if (problem) throw invalid(`review: ${problem}`);
}

/** What to tell the model. It holds no threshold. `output` is the schema of `primary_output`. */
export function reviewContract(
  { confidenceType }: ReviewOptions,
  output: JsonSchema = { type: "string" },
): { instructions: string; schema: JsonSchema } {
  const schema = {
    type: "object",
    properties: {
      primary_output: asProperty("primary_output", output),
      confidence: { type: "number", minimum: 0, maximum: 1 },
      confidence_type: { type: "string", enum: confidenceType ? [confidenceType] : CONFIDENCE_TYPES },
      escalate: { type: "boolean" },
      reasoning: { type: ["string", "null"] },
    },
    required: ["primary_output", "confidence", "confidence_type", "escalate"],
  };
  const instructions =
    "Give your final reply as one JSON object. primary_output is your answer, and confidence is how likely it is " +
    "to be right. Set escalate if a person should see it first, and say why in reasoning. The schema:\n";
  return { instructions: instructions + JSON.stringify(schema), schema };
}

/** A default gives way to the thresholds that are set, so that any one of them can be set alone. */
function decide(
  review: ReviewOptions,
  { confidence, escalate }: Verdict,
): { decision: ReviewDecision; threshold: string } {
  const given = givenThresholds(review);
  const { suppressBelow = Math.min(0.5, ...given), autoApproveAbove = Math.max(0.9, ...given) } = review;
  const { reviewLow = suppressBelow, reviewHigh = autoApproveAbove } = review;
  if (confidence < suppressBelow) return { decision: "suppress", threshold: `below ${suppressBelow}` };
  if (escalate) return { decision: "human_review", threshold: "escalate" };
  if (confidence > autoApproveAbove) return { decision: "auto_approve", threshold: `above ${autoApproveAbove}` };
  const [low, high] =
    confidence < reviewLow
      ? [suppressBelow, reviewLow]
      : confidence > reviewHigh
        ? [reviewHigh, autoApproveAbove]
        : [reviewLow, reviewHigh];
  return { decision: "human_review", threshold: `${low} to ${high}` };
}

/** Resolves if the output may move on, having asked a person if it must. Otherwise it throws a `REVIEW_` error. */
export async function passReview(
  ctx: Context,
  review: ReviewOptions,
  verdict: Verdict,
  emit: (name: string, fields: Record<string, unknown>) => void = (name, fields) => ctx.emit(name, fields),
): Promise<void> {
  const { primary_output, confidence, escalate, reasoning = null } = verdict;
  const canAsk = () => ctx.options.review !== false && ctx.service(reviewAvailable);
  // Stored, since the node that replays it may have other settings.
  const { decision, threshold, asks } = await ctx.step(
    "review",
    () => ({ ...decide(review, verdict), asks: canAsk() }),
    {
      input: [confidence, escalate, THRESHOLDS.map((name) => review[name])],
    },
  );
  emit("ai_routing_decision", { decision, confidence, threshold, contract_version: review.contractVersion ?? null });
  if (decision === "auto_approve") return;

  const output = `The output of ${quote(ctx.id)}, with confidence ${confidence} (${threshold}),`;
  if (decision === "suppress") throw new TroupeError("REVIEW_SUPPRESSED", `${output} was withheld.`);
  if (!asks) throw new TroupeError("REVIEW_UNAVAILABLE", `${output} needs a person's review, and reviews are off.`);

  emit("ai_review_required", { primary_output, confidence, reasoning });
  const question = { kind: "review", text: "May this output move on?", primary_output, confidence, reasoning };
  const approved = await ctx
    .ask<boolean>(question, { schema: { type: "boolean" }, timeoutMs: review.timeoutMs })
    .catch((error: unknown) => (hasCode(error, "TIMEOUT") ? undefined : Promise.reject(error as Error)));
  emit("ai_review_resolved", { approved: approved ?? false });
  if (approved === undefined) throw new TroupeError("REVIEW_UNAVAILABLE", `${output} got no review in time.`);
  if (!approved) throw new TroupeError("REVIEW_REJECTED", `${output} was rejected by a person.`);
}
