import { isPlain } from "#core";
import { fieldsOf } from "./json.ts";

/** Messages as people have them from the providers' own APIs, in our spelling. What cannot be read stays as it is. */

function partOf(part: unknown): unknown {
  const { type, image_url, source, input_audio, file } = fieldsOf(part);
  if (type === "input_audio" && isPlain(input_audio))
    return { type: "file", mediaType: `audio/${String(input_audio.format)}`, data: input_audio.data };
  if (type === "file" && isPlain(file))
    return { type, mediaType: "application/pdf", data: file.file_data, filename: file.filename };
  if (type === "image_url") return { type: "image", url: isPlain(image_url) ? image_url.url : image_url };
  if (type !== "image" || !isPlain(source)) return part;
  return source.url === undefined
    ? { type, data: source.data, mediaType: source.media_type }
    : { type, url: source.url };
}

function callOf(call: unknown): unknown {
  if (!isPlain(call)) return call;
  const { name, arguments: given = {} } = isPlain(call.function) ? call.function : call;
  if (name === call.name && typeof given === "string") return call;
  return { id: call.id, name, arguments: typeof given === "string" ? given : JSON.stringify(given) };
}

function contentOf(role: unknown, content: unknown): unknown {
  if (role === "assistant" && (content === null || content === undefined)) return "";
  if (!Array.isArray(content)) return content;
  if (role === "user") return content.map(partOf);
  const texts = content.map((part) => fieldsOf(part).text);
  return texts.every((text) => typeof text === "string") ? texts.join("\n") : content.map(partOf);
}

export function normalizeMessage(given: unknown): unknown {
  if (!isPlain(given)) return given;
  const { tool_calls, tool_call_id, ...message } = given;
  const calls = message.toolCalls ?? tool_calls;
  if (calls) message.toolCalls = Array.isArray(calls) ? calls.map(callOf) : calls;
  if (tool_call_id !== undefined) message.toolCallId = tool_call_id;
  if (message.role === "developer") message.role = "system";
  message.content = contentOf(message.role, message.content);
  return message;
}
