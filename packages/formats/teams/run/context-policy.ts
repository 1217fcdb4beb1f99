import { asText, jsonIn } from "#actors/common";
import { type Context, quote } from "#core";
import { valueAt } from "#formats/common";
import { type ModelUsage, NO_USAGE } from "#models";
import { extractJson } from "./json.ts";
import { type Caller, askModel } from "./model-access.ts";
import type { ContextPolicy } from "./plan.ts";
import { faultOf } from "./record.ts";

function atPath(output: string, path: string): string | undefined {
  const names = path
    .replace(/^\$?\./, "")
    .replace(/\[(\d+)\]/g, ".$1")
    .split(".")
    .filter(Boolean);
  const found = valueAt(jsonIn(extractJson(output) ?? ""), names);
  return found === undefined ? undefined : asText(found).toWellFormed();
}

async function firstMatch(output: string, pattern: string): Promise<string | undefined> {
  const { RE2JS } = await import("re2js");
  try {
    const matcher = RE2JS.compile(pattern).matcher(output);
    return matcher.find() ? (matcher.group(Math.min(1, matcher.groupCount())) ?? undefined) : undefined;
  } catch {
    // A JSON path need not be a pattern too.
    return undefined;
  }
}

/** What later steps get to see of an output. */
export async function applyPolicy(
  ctx: Context,
  policy: ContextPolicy,
  { plan, agent, output }: Caller & { output: string },
): Promise<{ text: string; usage: ModelUsage }> {
  const unchanged = { text: output, usage: NO_USAGE };
  if (policy.strategy === "none") return { ...unchanged, text: "" };
  if (policy.strategy === "extract") {
    return { ...unchanged, text: atPath(output, policy.path) ?? (await firstMatch(output, policy.path)) ?? output };
  }
  if (policy.strategy !== "compress" || output.trim() === "") return unchanged;

  const {
    model,
    targetTokens,
    prompt = "Summarize the text. Keep every fact, figure and decision. Give only the summary.",
  } = policy;
  const messages = [
    { role: "system" as const, content: targetTokens ? `${prompt}\n\nUse at most ${targetTokens} tokens.` : prompt },
    { role: "user" as const, content: output },
  ];
  try {
    const { text, usage, finishReason } = await askModel(
      ctx,
      "compress",
      { plan, agent },
      { model, messages, maxTokens: targetTokens && 2 * targetTokens },
    );
    if (finishReason !== "length") return { text: text || output, usage };
    ctx.log.warn(`An output of the team ${quote(plan.name)} is passed on uncompressed: its summary was cut off.`);
    return { text: output, usage };
  } catch (error) {
    ctx.log.warn(`An output of the team ${quote(plan.name)} is passed on uncompressed: ${faultOf(error).message}`);
    return unchanged;
  }
}
