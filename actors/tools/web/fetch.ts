import { checkOptions, type OptionRules, wholeNumber } from "#core";
import { type Tool, tool, type ToolOptions } from "../tool.ts";
import { vettedAddresses, type WebAccess, webAccess } from "./addresses.ts";
import { decodeEntities, isHtml, textOfHtml } from "./html.ts";
import { parseUrl, webRequest, type WebResponse } from "./request.ts";

export interface PageOptions extends WebAccess {
  /** Counts UTF-8 bytes. Default, also for 0 or less: 50,000. */
  maxChars?: number;
  signal?: AbortSignal;
}

export interface WebFetchOptions extends Partial<
  Pick<ToolOptions<{ url: string }>, "name" | "description" | "approve">
> {
  /** Counts UTF-8 bytes. Default: 50,000. */
  maxChars?: number;
}

const DEFAULT_MAX_CHARS = 50_000;

function cut(text: string, maxBytes = 0): string {
  const bytes = Buffer.from(text);
  const limit = maxBytes > 0 ? maxBytes : DEFAULT_MAX_CHARS;
  if (bytes.length <= limit) return text;
  // As a stream, the decoder holds back a character that is cut in two.
  const whole = new TextDecoder().decode(bytes.subarray(0, limit), { stream: true });
  return `${whole}\n[Content truncated due to size limit]`;
}

async function get(url: string, { signal, ...access }: PageOptions): Promise<WebResponse> {
  const vet = (hop: URL) => vettedAddresses(hop, access);
  return webRequest(parseUrl(url), { signal, vet, connectMs: 10_000, headersMs: 15_000 });
}

/** A public page's text, whatever its status, with its entities as they are. Call it inside a step. */
export async function fetchPage(url: string, options: PageOptions): Promise<string> {
  const { contentType, text } = await get(url, options);
  return cut(isHtml(contentType, text) ? textOfHtml(text) : text, options.maxChars);
}

function forModel({ status, contentType, text }: WebResponse): string {
  if (text.includes("\0")) return `The reply is not text, but ${contentType || "binary data"}.`;
  const page = isHtml(contentType, text) ? decodeEntities(textOfHtml(text, "\n")) : text;
  return status < 400 ? page : `HTTP ${status}\n${page}`;
}

const OPTIONS: OptionRules<WebFetchOptions> = {
  name: "any",
  description: "any",
  approve: "any",
  maxChars: wholeNumber(),
};

/** The tool `web_fetch`, which reads a page at a public address. */
export function webFetch(options: WebFetchOptions = {}): Tool {
  checkOptions("webFetch()", options, OPTIONS);
  const { name = "web_fetch", description = "Fetches a web page, and returns its text.", approve, maxChars } = options;
  return tool<{ url: string }>({
    name,
    description,
    approve,
    input: {
      type: "object",
      properties: { url: { type: "string", description: "An http or https URL." } },
      required: ["url"],
    },
    run: async ({ url }, ctx) =>
      cut(forModel(await get(url, { ...ctx.service(webAccess), signal: ctx.signal })), maxChars),
  });
}
