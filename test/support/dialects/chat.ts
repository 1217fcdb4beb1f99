import { bearerOf, data, GEMINI_SIGNATURE, isGeminiSignature, jsonOf, newId, openAiProblem, piecesOf } from "./wire.ts";

/** Chat Completions, as each of its providers has it. */

function historyProblem({ messages }) {
  let open = [];
  for (const { role, tool_calls = [], tool_call_id } of [...messages, {}]) {
    if (role === "tool" && !open.includes(tool_call_id)) return "A tool message answers no call.";
    if (role !== "tool" && open.length > 0) return "A tool call has no answer.";
    open = role === "tool" ? open.filter((id) => id !== tool_call_id) : tool_calls.map(({ id }) => id);
  }
}

const RULES = {
  openai(body) {
    if (/^(o\d|gpt-[56])/.test(body.model) && "max_tokens" in body) return "Unsupported parameter: max_tokens.";
    if (/^gpt-.*-(pro|codex)/.test(body.model)) return "This model is only supported in v1/responses.";
    if (/^gpt-(5\.6|6)/.test(body.model) && body.tools && body.reasoning_effort !== "none")
      return "Function tools with reasoning are not supported in /v1/chat/completions. Use /v1/responses.";
    if (body.messages.some(({ tool_call_id = "" }) => tool_call_id.length > 40)) return "A tool call's id is too long.";
    return openAiProblem(body, body.reasoning_effort, body.response_format?.json_schema);
  },
  deepseek({ messages }) {
    if (messages.some(({ role, reasoning_content }) => role === "assistant" && reasoning_content === undefined))
      return "The reasoning_content in the thinking mode must be passed back to the API.";
  },
  gemini(body) {
    if (body.tools && body.response_format) return "Function calling with a JSON response is unsupported.";
    const firstCalls = body.messages.flatMap((message) => message.tool_calls?.slice(0, 1) ?? []);
    if (firstCalls.some((call) => !isGeminiSignature(call.extra_content?.google?.thought_signature)))
      return "Function call is missing a thought_signature.";
  },
  mistral(body) {
    const extra = ["max_completion_tokens", "store", "stream_options", "seed"].find((field) => field in body);
    if (extra) return `Extra inputs are not permitted: ${extra}.`;
    const calls = body.messages.flatMap((message) => message.tool_calls ?? []);
    if (calls.some(({ id }) => !/^[a-zA-Z0-9]{9}$/.test(id))) return "A tool call's id must be 9 letters or digits.";
    if (body.messages.some(({ role }, at) => role === "user" && body.messages[at - 1]?.role === "tool"))
      return "Unexpected role 'user' after role 'tool'.";
    if (body.messages.some(({ role, content, tool_calls }) => role === "assistant" && !content && !tool_calls))
      return "Assistant message must have either content or tool_calls.";
  },
};

export function chatCompletions(provider) {
  const [gemini, mistral] = [provider === "gemini", provider === "mistral"];
  const root = gemini ? "/v1beta/openai" : "/v1";
  const contentOf = (text) => (mistral ? [{ type: "text", text }] : text);
  function thoughtOf(text) {
    if (mistral) return { content: [{ type: "thinking", thinking: [{ type: "text", text }] }] };
    return { deepseek: { reasoning_content: text }, local: { reasoning: text } }[provider];
  }
  const usageOf = ({ usage: [input, output, cached_tokens = 0, reasoning_tokens = 0] }) => ({
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens },
    completion_tokens_details: { reasoning_tokens },
  });
  const finishOf = ({ finish, toolCalls }) =>
    ({ refusal: provider === "openai" ? "stop" : "content_filter" })[finish] ??
    finish ??
    (toolCalls.length && !gemini ? "tool_calls" : "stop");
  const refuses = ({ finish }) => finish === "refusal" && provider === "openai";
  const callsOf = ({ toolCalls }) =>
    toolCalls.map((call, index) => ({
      id: call.id ?? (gemini ? "" : mistral ? newId() : `call_${newId()}`),
      type: "function",
      function: { name: call.name, arguments: jsonOf(call.arguments) },
      ...(gemini && index === 0 && { extra_content: { google: { thought_signature: GEMINI_SIGNATURE } } }),
    }));

  function callDeltas(call, index) {
    if (gemini) return [call];
    if (mistral) return [{ ...call, index: 0 }];
    const opening = { ...call, index, function: { name: call.function.name, arguments: "" } };
    return [opening, ...piecesOf(call.function.arguments).map((piece) => ({ index, function: { arguments: piece } }))];
  }

  return {
    root,
    paths: new RegExp(`^${root}/(chat/completions|embeddings)$`),
    keyOf: bearerOf,
    error(code, message) {
      if (gemini) return [{ error: { code, message, status: "FAILED" } }];
      if (provider === "nvidia") return { status: code, title: "Failed", detail: message };
      return mistral ? { object: "error", message } : { error: { message, type: "error", param: null } };
    },
    errorEvent: (message) => data({ error: { message, type: "server_error" } }),
    problem: (body) => body.messages && (historyProblem(body) ?? RULES[provider]?.(body)),
    embeddings: ({ input }) => ({
      data: input.map((text, index) => ({ index, embedding: [text.length, 0.5] })).reverse(),
      usage: { prompt_tokens: 5 * input.length },
    }),
    whole(reply, { model }) {
      const calls = reply.toolCalls.length > 0 && { tool_calls: callsOf(reply) };
      const said = refuses(reply)
        ? { content: null, refusal: reply.text }
        : { content: reply.text ? contentOf(reply.text) : null };
      const thought = reply.thinking && thoughtOf(reply.thinking);
      if (thought?.content) said.content = [...thought.content, ...(said.content ?? [])];
      const choice = {
        index: 0,
        message: { role: "assistant", ...thought, ...said, ...calls },
        finish_reason: finishOf(reply),
      };
      return { id: newId(), object: "chat.completion", model, choices: [choice], usage: usageOf(reply) };
    },
    events(reply, { model, stream_options }) {
      const chunk = (delta, finish_reason = null, more = {}) =>
        data({ object: "chat.completion.chunk", model, choices: [{ index: 0, delta, finish_reason }], ...more });
      return [
        chunk({ role: "assistant", content: "" }),
        ...piecesOf(reply.thinking).flatMap((piece) => (thoughtOf(piece) ? chunk(thoughtOf(piece)) : [])),
        ...piecesOf(reply.text).map((piece) =>
          chunk(refuses(reply) ? { refusal: piece } : { content: contentOf(piece) }),
        ),
        ...callsOf(reply)
          .flatMap(callDeltas)
          .map((delta) => chunk({ tool_calls: [delta] })),
        chunk({}, finishOf(reply), mistral && { usage: usageOf(reply) }),
        `${stream_options?.include_usage ? data({ choices: [], usage: usageOf(reply) }) : ""}data: [DONE]\n\n`,
      ];
    },
  };
}
