import { REVIEW_OPTIONS, type ReviewOptions, reviewProblem } from "#actors/agents";
import { type Fields, isPlain, quote, suggest } from "#core";
import type { FlowNodeDraft, Report } from "./draft.ts";

const REVIEW_NAMES = Object.keys(REVIEW_OPTIONS);

const REVIEWABLE = ["ai.generate", "ai.classify", "ai.structured"];

/** Under `with`, `timeoutMs` is the model call's. */
export const REVIEW_FIELDS = ["contract", "review", ...REVIEW_NAMES.filter((name) => name !== "timeoutMs")];

export const canBeReviewed = (use: string | undefined): boolean => REVIEWABLE.includes(use ?? "");

/** Separates a flow node's review from its action's fields. The review is set by `review`, or by `contract` and thresholds. */
export function checkReview(node: FlowNodeDraft, report: Report): { review?: ReviewOptions; fields: Fields } {
  const given = node.with ?? {};
  if (!canBeReviewed(node.use)) {
    const suggestion = `It is for ${REVIEWABLE.join(", ")}.`;
    if (node.review) report.error([...node.path, "review"], "This node can have no review gate.", { suggestion });
    return { fields: given };
  }

  const only = (keep: (key: string) => boolean) =>
    Object.fromEntries(Object.entries(given).filter(([key]) => keep(key)));
  const fields = only((key) => !REVIEW_FIELDS.includes(key));
  const { contract, review: inner, ...thresholds } = only((key) => REVIEW_FIELDS.includes(key));
  const [key, setting] = inner === undefined ? ["contract", contract] : ["review", inner];
  const path = node.review === undefined ? [...node.path, "with", key] : [...node.path, "review"];
  const chosen = node.review ?? setting;
  // Thresholds alone switch it on: a review that was meant and is off would be the worse mistake.
  if (chosen === false || (chosen === undefined && Object.keys(thresholds).length === 0)) return { fields };
  if (chosen !== undefined && chosen !== true && !isPlain(chosen))
    report.error(path, `${quote(key)} must be true, false or a mapping of thresholds.`);

  const options = isPlain(chosen) ? chosen : {};
  for (const name of Object.keys(options).filter((each) => !REVIEW_NAMES.includes(each)))
    report.error([...path, name], `Unknown key ${quote(name)}.`, {
      key: true,
      suggestion: suggest(name, REVIEW_NAMES),
    });
  const review: ReviewOptions = { ...thresholds, ...options };
  const problem = reviewProblem(review);
  if (problem) report.error(path, problem);
  return { review, fields };
}
