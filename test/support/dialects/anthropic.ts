import { hasRepeats, jsonOf, named, newId, piecesOf, signatureOf } from "./wire.ts";

/** Anthropic's Messages API. */

const CURRENT = /claude-(sonnet|opus)-5-5/;

const blocksIn = ({ content }) => (typeof content === "string" ? [{ type: "text", text: content }] : content);
const withoutCache = (value) => JSON.stringify(value, (key, field) => (key === "cache_control" ? undefined : field));

/** Thinking is bound to the model, the system prompt, the tools and the first `count` messages. */
const signatureAt = ({ model, system, tools, messages }, count = messages.length) =>
  signatureOf(withoutCache([model, system, tools, messages.slice(0, count)]));

const blocksOf = ({ thinking, text, toolCalls }, body) => [
  ...(thinking ? [{ type: "thinking", thinking, signature: signatureAt(body) + signatureOf(thinking) }] : []),
  ...(text ? [{ type: "text", text }] : []),
  ...toolCalls.map(({ id = `toolu_${newId()}`, name, arguments: input = {} }) => ({
    type: "tool_use",
    id,
    name,
    input,
  })),
];

const stopOf = ({ finish, toolCalls }) =>
  ({ length: "max_tokens" })[finish] ?? finish ?? (toolCalls.length ? "tool_use" : "end_turn");

const usageOf = ({ usage: [input, output_tokens, cached = 0, thinking_tokens = 0] }) => ({
  input_tokens: input - cached,
  cache_read_input_tokens: cached,
  output_tokens,
  output_tokens_details: { thinking_tokens },
});

function blockEvents(block, index) {
  const [field, type, name, empty] = {
    text: ["text", "text_delta", "text", ""],
    thinking: ["thinking", "thinking_delta", "thinking", ""],
    tool_use: ["input", "input_json_delta", "partial_json", {}],
  }[block.type];
  const deltas = piecesOf(jsonOf(block[field])).map((piece) => ({ type, [name]: piece }));
  if (block.signature) deltas.push({ type: "signature_delta", signature: block.signature });
  return [
    named("content_block_start", {
      index,
      content_block: { ...block, [field]: empty, ...(block.signature && { signature: "" }) },
    }),
    ...deltas.map((delta) => named("content_block_delta", { index, delta })),
    named("content_block_stop", { index }),
  ];
}

function settingsProblem({ model, temperature, tool_choice, thinking, output_config }) {
  if (output_config?.format && output_config.format.schema.additionalProperties !== false)
    return "additionalProperties must be false.";
  if (/-4-5/.test(model) && (thinking?.type === "adaptive" || output_config?.effort))
    return "adaptive thinking is not supported on this model.";
  if (!CURRENT.test(model)) return undefined;
  if (temperature !== undefined) return "temperature is not supported by this model.";
  if (["any", "tool"].includes(tool_choice?.type)) return "Forced tool use is not supported by this model.";
  if (["enabled", "disabled"].includes(thinking?.type))
    return `thinking.type.${thinking.type} is not supported by this model.`;
}

function historyProblem(body) {
  const uses = body.messages.flatMap(blocksIn).filter(({ type }) => type === "tool_use");
  if (hasRepeats(uses.map(({ id }) => id))) return "tool_use ids must be unique.";
  if (uses.some(({ id, name }) => !/^[\w-]+$/.test(id) || !/^[\w-]+$/.test(name)))
    return "String should match pattern.";
  for (const [index, message] of body.messages.entries()) {
    if (message.role !== (index % 2 ? "assistant" : "user")) return `Unexpected role ${message.role}.`;
    const blocks = blocksIn(message);
    if (blocks.length === 0 || blocks.some(({ text }) => text?.trim() === ""))
      return "Text content blocks must be non-empty.";
    const ids = (list, field, type) => list.flatMap((block) => (block.type === type ? block[field] : [])).join();
    const next = blocksIn(body.messages[index + 1] ?? { content: [] });
    if (ids(blocks, "id", "tool_use") !== ids(next, "tool_use_id", "tool_result"))
      return "tool_use ids were found without tool_result blocks immediately after.";
    if (
      blocks.some(
        (block) =>
          block.type === "thinking" && block.signature !== signatureAt(body, index) + signatureOf(block.thinking),
      )
    )
      return "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";
  }
}

const envelopeOf = ({ model }) => ({ id: `msg_${newId()}`, type: "message", role: "assistant", model });

export const anthropic = {
  root: "",
  paths: /^\/v1\/messages$/,
  keyOf: (headers) => headers["x-api-key"] ?? headers.authorization?.replace("Bearer ", ""),
  error: (_, message) => ({ type: "error", error: { type: "api_error", message } }),
  errorEvent: (message) => named("error", { error: { type: "overloaded_error", message } }),
  problem(body, headers) {
    if (!headers["anthropic-version"] || !body.max_tokens) return "anthropic-version and max_tokens are required.";
    return settingsProblem(body) ?? historyProblem(body);
  },
  whole: (reply, body) => ({
    ...envelopeOf(body),
    content: blocksOf(reply, body),
    stop_reason: stopOf(reply),
    usage: usageOf(reply),
  }),
  events: (reply, body) => [
    named("message_start", {
      message: { ...envelopeOf(body), content: [], usage: { ...usageOf(reply), output_tokens: 1 } },
    }),
    named("ping"),
    ...blocksOf(reply, body).flatMap(blockEvents),
    named("message_delta", { delta: { stop_reason: stopOf(reply) }, usage: usageOf(reply) }),
    named("message_stop"),
  ],
};
