import { data, GEMINI_SIGNATURE, isGeminiSignature, piecesOf } from "./wire.ts";

/** Gemini's own API. */

const partsOf = ({ thinking, text, toolCalls }, split) => [
  ...split(thinking).map((piece) => ({ text: piece, thought: true })),
  ...split(text).map((piece) => ({ text: piece })),
  ...toolCalls.map(({ name, arguments: args = {} }, index) => ({
    functionCall: { name, args },
    ...(index === 0 && { thoughtSignature: GEMINI_SIGNATURE }),
  })),
];

const replyWith = (parts, fields = {}) => ({
  candidates: [{ index: 0, content: { role: "model", parts }, ...fields }],
});

function last(parts, { finish, usage: [input, output, cached = 0, thoughts = 0] }) {
  const usageMetadata = {
    promptTokenCount: input,
    cachedContentTokenCount: cached,
    candidatesTokenCount: output - thoughts,
    thoughtsTokenCount: thoughts,
    totalTokenCount: input + output,
  };
  const finishReason = { length: "MAX_TOKENS", refusal: "SAFETY" }[finish] ?? "STOP";
  return { ...replyWith(parts, { finishReason }), usageMetadata };
}

function problem({ model, contents, tools, generationConfig: { responseSchema, thinkingConfig = {} } = {} }) {
  const isOld = model.startsWith("gemini-2");
  if (isOld && tools && responseSchema) return "Function calling with a JSON response is unsupported.";
  if (isOld && thinkingConfig.thinkingLevel) return "Thinking level is not supported for this model.";
  if (model === "gemini-3.8-flash" && thinkingConfig.thinkingLevel === "minimal")
    return "Thinking level MINIMAL is not supported for this model.";
  if (contents[0]?.role !== "user") return "The first turn must be the user's.";
  for (const [index, { parts }] of contents.entries()) {
    if (parts.length === 0 || parts.some(({ text }) => text === "")) return "contents.parts must not be empty.";
    const calls = parts.filter((part) => part.functionCall);
    const results = contents[index + 1]?.parts.filter((part) => part.functionResponse) ?? [];
    if (
      String(calls.map((part) => part.functionCall.name)) !== String(results.map((part) => part.functionResponse.name))
    )
      return "The function responses must match the function calls of the turn before.";
    if (!isOld && calls.length > 0 && !isGeminiSignature(calls[0].thoughtSignature))
      return "Function call is missing a thought_signature.";
  }
}

export const gemini = {
  root: "/v1beta",
  paths: /^\/v1beta\/models\/[\w.-]+:(generateContent|streamGenerateContent\?alt=sse)$/,
  keyOf: (headers) => headers["x-goog-api-key"],
  error: (code, message) => ({ error: { code, message, status: "FAILED" } }),
  errorEvent: (message) => data({ error: { code: 503, message, status: "UNAVAILABLE" } }),
  problem,
  whole: (reply) =>
    last(
      partsOf(reply, (text) => (text ? [text] : [])),
      reply,
    ),
  events: (reply) =>
    [...partsOf(reply, piecesOf).map((part) => replyWith([part])), last([{ text: "" }], reply)].map(data),
};
