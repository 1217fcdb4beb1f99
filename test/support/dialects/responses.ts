import { bearerOf, jsonOf, named, newId, openAiProblem, piecesOf, signatureOf } from "./wire.ts";

/** OpenAI's Responses API. It stores nothing, so reasoning comes back only with its encrypted content. */

const sealed = (id, model) => signatureOf([id, model]);

function itemsOf({ thinking, text, toolCalls, finish }, { model, include = [] }) {
  const id = `rs_${newId()}`;
  const encrypted_content = include.includes("reasoning.encrypted_content") ? sealed(id, model) : null;
  const part =
    finish === "refusal" ? { type: "refusal", refusal: text } : { type: "output_text", text, annotations: [] };
  const phase = toolCalls.length > 0 ? "commentary" : "final_answer";
  return [
    ...(thinking
      ? [{ type: "reasoning", id, summary: [{ type: "summary_text", text: thinking }], encrypted_content }]
      : []),
    ...(text
      ? [{ type: "message", id: `msg_${newId()}`, role: "assistant", status: "completed", phase, content: [part] }]
      : []),
    ...toolCalls.map((call) => ({
      type: "function_call",
      id: `fc_${newId()}`,
      call_id: call.id ?? `call_${newId()}`,
      name: call.name,
      arguments: jsonOf(call.arguments),
      status: "completed",
    })),
  ];
}

function whole(reply, body) {
  const [input_tokens, output_tokens, cached_tokens = 0, reasoning_tokens = 0] = reply.usage;
  const isCut = reply.finish === "length";
  return {
    id: `resp_${newId()}`,
    object: "response",
    created_at: 1,
    model: body.model,
    status: isCut ? "incomplete" : "completed",
    error: null,
    incomplete_details: isCut ? { reason: "max_output_tokens" } : null,
    output: itemsOf(reply, body),
    usage: {
      input_tokens,
      output_tokens,
      total_tokens: input_tokens + output_tokens,
      input_tokens_details: { cached_tokens, cache_write_tokens: 0 },
      output_tokens_details: { reasoning_tokens },
    },
  };
}

function itemEvents(item, output_index) {
  const at = { item_id: item.id, output_index };
  const deltas = (type, text, fields = {}) => piecesOf(text).map((delta) => [type, { ...at, ...fields, delta }]);
  const [part] = item.content ?? item.summary ?? [];
  const [empty, ...inner] = {
    reasoning: () => [
      { summary: [] },
      ["reasoning_summary_part.added", { ...at, summary_index: 0, part: { ...part, text: "" } }],
      ...deltas("reasoning_summary_text.delta", part.text, { summary_index: 0 }),
    ],
    message: () => [
      { content: [] },
      ["content_part.added", { ...at, content_index: 0, part: { ...part, [part.refusal ? "refusal" : "text"]: "" } }],
      ...deltas(`${part.type}.delta`, part.text ?? part.refusal, { content_index: 0 }),
    ],
    function_call: () => [{ arguments: "" }, ...deltas("function_call_arguments.delta", item.arguments)],
  }[item.type]();
  return [
    ["output_item.added", { output_index, item: { ...item, ...empty } }],
    ...inner,
    ["output_item.done", { output_index, item }],
  ];
}

function problem(body) {
  const unknown = ["messages", "max_tokens", "seed", "stop", "frequency_penalty", "response_format"].find(
    (name) => name in body,
  );
  if (unknown) return `Unknown parameter: '${unknown}'.`;
  const items = typeof body.input === "string" ? [] : body.input;
  const idsOf = (wanted) => String(items.flatMap(({ type, call_id }) => (type === wanted ? call_id : [])));
  if (idsOf("function_call") !== idsOf("function_call_output")) return "No tool output found for a function call.";
  for (const [index, { type, id, encrypted_content, call_id = "" }] of items.entries()) {
    if (call_id.length > 64) return "call_id is too long.";
    if (type === "reasoning" && encrypted_content !== sealed(id, body.model))
      return `The encrypted content for item ${id} could not be verified.`;
    if (type !== "reasoning" && id && !items[index - 1]?.id)
      return `Item '${id}' was provided without its required 'reasoning' item.`;
  }
  return openAiProblem(body, body.reasoning?.effort, body.text?.format);
}

export const responses = {
  paths: /^\/v1\/responses$/,
  keyOf: bearerOf,
  error: (_, message) => ({ error: { message, type: "error", param: null } }),
  errorEvent: (message) => named("error", { code: "server_error", message, param: null }),
  problem,
  whole,
  events(reply, body) {
    const response = whole(reply, body);
    const begun = { ...response, status: "in_progress", output: [], usage: null };
    return [
      ["created", { response: begun }],
      ...response.output.flatMap(itemEvents),
      [response.status, { response }],
    ].map(([type, fields], sequence_number) => named(`response.${type}`, { ...fields, sequence_number }));
  },
};
