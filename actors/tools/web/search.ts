import { checkOptions, isPlain, type OptionRules, TroupeError, wholeNumber } from "#core";
import { credentials } from "#models";
import { redactor, requireCredential } from "../secrets.ts";
import { type Tool, tool, type ToolContext, type ToolOptions } from "../tool.ts";
import { decodeEntities, textOfHtml } from "./html.ts";
import { bodyOf, parseUrl, shownUrl, webRequest } from "./request.ts";

export interface SearchResult {
  title: string;
  url: string;
  snippet?: string;
}

export interface BraveOptions {
  apiKey: string | undefined;
  /** Default: `https://api.search.brave.com`. */
  baseUrl?: string;
  count: number;
  signal?: AbortSignal;
}

type SearchArguments = { query: string; count?: number };

export interface WebSearchOptions extends Partial<
  Pick<ToolOptions<SearchArguments>, "name" | "description" | "approve">
> {
  /** Default: 5. At most 20. */
  maxResults?: number;
  /** The name of Brave's key, for the node's resolver. Default: `BRAVE_API_KEY`, but none for another `baseUrl`. */
  credential?: string;
  baseUrl?: string;
  /** Another engine, in place of Brave. */
  search?: (query: string, count: number, ctx: ToolContext) => SearchResult[] | Promise<SearchResult[]>;
}

const BRAVE = "https://api.search.brave.com";
const MOST_RESULTS = 20;

function listed(results: readonly SearchResult[], count: number): string {
  const entry = ({ title, url, snippet }: SearchResult, index: number) =>
    [`${index + 1}. ${title}`, url, snippet].filter(Boolean).join("\n");
  return results.slice(0, count).map(entry).join("\n\n") || "No results.";
}

function resultsIn(url: URL, body: string): SearchResult[] {
  let reply: unknown;
  try {
    reply = JSON.parse(body);
  } catch (cause) {
    throw new TroupeError("TOOL_FAILED", `${shownUrl(url)} did not answer with JSON.`, { cause });
  }
  const found = isPlain(reply) && isPlain(reply.web) ? reply.web.results : undefined;
  // Brave marks the words that matched with tags.
  const plain = (value: unknown) => (typeof value === "string" ? decodeEntities(textOfHtml(value)) : "");
  return (Array.isArray(found) ? found : []).filter(isPlain).map(({ title, url: link, description }) => ({
    title: plain(title),
    url: typeof link === "string" ? link : "",
    snippet: plain(description),
  }));
}

/** Searches with Brave, and gives numbered entries. Call it inside a step. */
export async function searchWeb(
  query: string,
  { apiKey, baseUrl = BRAVE, count, signal }: BraveOptions,
): Promise<string> {
  const url = parseUrl(`${baseUrl.replace(/\/$/, "")}/res/v1/web/search`);
  url.search = new URLSearchParams({ q: query, count: String(count) }).toString();
  const headers = { accept: "application/json", ...(apiKey !== undefined && { "x-subscription-token": apiKey }) };
  const response = await webRequest(url, { headers, signal, timeoutMs: 15_000 });
  return listed(resultsIn(url, bodyOf(url, response, redactor(apiKey ? [apiKey] : []))), count);
}

const OPTIONS: OptionRules<WebSearchOptions> = {
  name: "any",
  description: "any",
  approve: "any",
  maxResults: wholeNumber(),
  credential: "string",
  baseUrl: "string",
  search: "function",
};

/** The tool `web_search`. */
export function webSearch(options: WebSearchOptions = {}): Tool {
  checkOptions("webSearch()", options, OPTIONS);
  const { name = "web_search", approve, maxResults = 5, baseUrl = BRAVE, search } = options;
  const isBrave = URL.canParse(baseUrl) && new URL(baseUrl).origin === BRAVE;
  const { credential = isBrave ? "BRAVE_API_KEY" : undefined } = options;
  const most = Math.min(maxResults, MOST_RESULTS);
  return tool<SearchArguments>({
    name,
    description: options.description ?? "Searches the web, and returns the title, URL and a snippet of each result.",
    approve,
    input: {
      type: "object",
      properties: {
        query: { type: "string", pattern: "\\S" },
        count: { type: "integer", description: `How many results, up to ${most}.` },
      },
      required: ["query"],
    },
    async run({ query, count: wanted = most }, ctx) {
      const count = wanted >= 1 && wanted <= most ? wanted : most;
      if (search) return listed(await search(query, count, ctx), count);
      const apiKey = credential && (await requireCredential(ctx.service(credentials), credential));
      return searchWeb(query, { apiKey, baseUrl, count, signal: ctx.signal });
    },
  });
}
