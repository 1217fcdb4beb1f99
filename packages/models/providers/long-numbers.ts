import { parseJson } from "../json.ts";

const EVENT = /^data:(.*\d{16}.*)$/gm;
const LONG_NUMBER = /\d{16}/;

/** Keeps a long id in a call's arguments as text, where `JSON.parse` would round it. */
export const parseEvent = (data: string): unknown =>
  (LONG_NUMBER.test(data) ? parseJson(data) : undefined) ?? JSON.parse(data);

/** The providers' packages read events with `JSON.parse`, so the stream is rewritten for them. */
export function withLongNumbersAsText(response: Response): Response {
  const quoted = (lines: string) =>
    lines.replace(EVENT, (line, json: string) =>
      parseJson(json) === undefined ? line : `data: ${JSON.stringify(parseJson(json))}`,
    );
  let rest = "";
  const byLine = new TransformStream<string, string>({
    transform(text, controller) {
      const end = text.lastIndexOf("\n") + 1;
      if (end > 0) controller.enqueue(quoted(rest + text.slice(0, end)));
      rest = end > 0 ? text.slice(end) : rest + text;
    },
    flush: (controller) => controller.enqueue(quoted(rest)),
  });
  const body = response.body
    ?.pipeThrough(new TextDecoderStream())
    .pipeThrough(byLine)
    .pipeThrough(new TextEncoderStream());
  return new Response(body, response);
}
