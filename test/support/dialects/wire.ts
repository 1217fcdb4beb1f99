import { createHash, randomBytes } from "node:crypto";

/** What the providers' wire formats have in common, for the servers of `model-servers.ts`. */

/** Short, so that a placeholder or an argument is always split. */
export const piecesOf = (text = "") => text.match(/[^]{1,4}/g) ?? [];
export const jsonOf = (args) => (typeof args === "string" ? args : JSON.stringify(args ?? {}));
export const data = (value) => `data: ${JSON.stringify(value)}\n\n`;
export const named = (type, fields = {}) => `event: ${type}\n${data({ type, ...fields })}`;
export const newId = () => randomBytes(5).toString("hex").slice(1);
export const bearerOf = (headers) => headers.authorization?.replace("Bearer ", "");
export const hasRepeats = (ids) => new Set(ids).size < ids.length;
export const signatureOf = (value) => createHash("sha256").update(JSON.stringify(value)).digest("base64");

export const GEMINI_SIGNATURE = "c2lnbmVk";
export const isGeminiSignature = (given) => [GEMINI_SIGNATURE, "skip_thought_signature_validator"].includes(given);

/** What OpenAI refuses on both its APIs. */
export function openAiProblem({ model, temperature }, effort, format) {
  if (effort === "none" && model === "gpt-6-astra")
    return "Unsupported value: 'none' is not supported for reasoning effort.";
  if (effort && /^gpt-4/.test(model))
    return "Unsupported parameter: 'reasoning.effort' is not supported with this model.";
  if (temperature !== undefined && /^gpt-(5\.6|6)/.test(model) && effort !== "none")
    return "Unsupported parameter: 'temperature' is not supported with this model.";
  if (format?.schema && format.schema.type !== "object") return "The schema must be of type object.";
  if (format?.strict && format.schema.additionalProperties !== false)
    return "additionalProperties is required to be false.";
}
