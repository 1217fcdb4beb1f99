import { attachmentsOf, mediaTypeOf } from "../files.ts";
import type { IgnoredSetting, Prompt } from "../request.ts";

/** What a name tells of an OpenAI model. Where a newer one differs, its refusal is taken up in `refusals.ts`. */

const CHAT_ONLY_MODEL = /audio|search-(preview|api)|^gpt-3\.5|^chatgpt-/;
const RESPONSES_ONLY_MODEL = /^((gpt-|o\d).*(-pro\b|codex|deep-research)|codex-|computer-use)/;
const CHAT_ONLY_SETTINGS = ["stop", "seed", "frequencyPenalty", "presencePenalty"] as const;
const CHAT_ONLY_FIELDS =
  /^(n|logit_bias|logprobs|modalities|prediction|reasoning_effort|response_format|verbosity|max_(completion_)?tokens)$/;

/** 5.06 for `gpt-5.6-terra`, and 0 for a name of another kind. */
function generationOf(model: string): number {
  const [, major = 0, minor = 0] = /^(?:ft:)?gpt-(\d)(?:\.(\d+))?(?![\d.])/.exec(model) ?? [];
  return Number(major) + Number(minor) / 100;
}

export const isReasoningModel = (model: string): boolean =>
  /^((ft:)?o\d|codex-)/.test(model) || (generationOf(model) >= 5 && !model.startsWith("gpt-5-chat"));

/** GPT-5.1 to 5.4 reason only when they are told to. */
function reasons(model: string, { reasoning }: Prompt): boolean {
  const byDefault = generationOf(model) <= 5 || generationOf(model) > 5.045;
  return isReasoningModel(model) && (reasoning ? reasoning !== "none" : byDefault);
}

/** Chat Completions is for what only it can do, and for other servers, which seldom have the Responses API. */
export function usesResponses(address: URL, model: string, prompt: Prompt): boolean {
  const endpoint = /\/(responses|chat\/completions)\/*$/.exec(address.pathname)?.[1];
  if (endpoint === "responses" || RESPONSES_ONLY_MODEL.test(model)) return true;
  // From 5.4 on, Chat Completions refuses tools together with reasoning, which some later models cannot turn off.
  const generation = generationOf(model);
  if (prompt.tools?.length && (generation > 5.055 || (generation > 5.035 && reasons(model, prompt)))) return true;
  const needsChat =
    CHAT_ONLY_MODEL.test(model) ||
    prompt.messages.flatMap(attachmentsOf).some((part) => mediaTypeOf(part).startsWith("audio/")) ||
    Object.keys(prompt.extra ?? {}).some((name) => CHAT_ONLY_FIELDS.test(name)) ||
    (!isReasoningModel(model) && CHAT_ONLY_SETTINGS.some((name) => prompt[name] !== undefined));
  return address.hostname.endsWith(".openai.com") && endpoint === undefined && !needsChat;
}

/** The prompt without the settings that the model, or the Responses API, is known to refuse. */
export function withoutRefused(
  prompt: Prompt,
  model: string,
  responses: boolean,
): { prompt: Prompt; ignored: IgnoredSetting[] } {
  const rules: [applies: boolean, settings: readonly (keyof Prompt)[], reason: string][] = [
    [reasons(model, prompt), ["temperature", "topP"], "The model does not take it while it reasons."],
    [responses, CHAT_ONLY_SETTINGS, "The Responses API has no such setting."],
    [generationOf(model) > 0 && !isReasoningModel(model), ["reasoning"], "The model does not reason."],
  ];
  const refused = rules.flatMap(([applies, settings, reason]) =>
    settings.filter((setting) => applies && prompt[setting] !== undefined).map((setting) => ({ setting, reason })),
  );
  return {
    prompt: { ...prompt, ...Object.fromEntries(refused.map(({ setting }) => [setting, undefined])) },
    ignored: refused.filter(({ setting }) => prompt[setting] !== "none"),
  };
}
