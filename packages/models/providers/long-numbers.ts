import { parseJson } from "../json.ts";

const EVENT = /^data:(.*\d{16}.*)$/gm;

/** The providers' packages read events with `JSON.parse`, which would round a long id in a call's arguments. */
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
