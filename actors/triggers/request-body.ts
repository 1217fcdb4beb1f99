import { MIMEType } from "node:util";
import { messageOf, quote, TroupeError } from "#core";
import { parseJson, readAtMost, RepeatedKeyError, textIn } from "#io";

const unreadable = (problem: string) => new TroupeError("INVALID_INPUT", `The body ${problem}.`);

async function readBytes({ headers, body }: Request, maxBytes: number): Promise<Buffer> {
  const tooLarge = () => new TroupeError("VALUE_TOO_LARGE", `The body is larger than ${maxBytes} bytes.`);
  if (Number(headers.get("content-length")) > maxBytes) throw tooLarge();
  return readAtMost(body ?? [], maxBytes, tooLarge);
}

function typeOf({ headers }: Request): MIMEType | undefined {
  try {
    return new MIMEType(headers.get("content-type") ?? "");
  } catch {
    return undefined;
  }
}

/** A request's body as JSON, else as text, else as bytes. An empty one is `undefined`. */
export async function readBody(request: Request, maxBytes: number): Promise<unknown> {
  const encoding = request.headers.get("content-encoding") ?? "identity";
  if (encoding !== "identity") throw unreadable(`has the encoding ${quote(encoding)}. Send it uncompressed`);
  const bytes = await readBytes(request, maxBytes);
  if (bytes.length === 0) return undefined;

  const type = typeOf(request);
  const declaredJson = /(^|\+)json$/.test(type?.subtype ?? "");
  const charset = type?.params.get("charset") ?? undefined;
  const text = type?.essence === "application/octet-stream" ? undefined : textIn(bytes, charset);
  if (text === undefined) {
    if (declaredJson) throw unreadable(`is not text in ${charset ?? "UTF-8"}`);
    return new Uint8Array(bytes);
  }
  // `curl -d` and `fetch` label JSON as a form or as text unless they are told otherwise.
  if (!declaredJson && !/^\s*[[{]/.test(text)) return text;
  try {
    return parseJson(text);
  } catch (error) {
    if (declaredJson || error instanceof RepeatedKeyError) throw unreadable(`is not valid JSON: ${messageOf(error)}`);
    return text;
  }
}
