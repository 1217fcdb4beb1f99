import { jsonIn } from "#actors/common";
import { fetchPage, searchWeb, webAccess } from "#actors/tools";
import { isPlain, quote } from "#core";
import { charsetOf, textIn } from "#io";
import { toText, type Value } from "../../api/values.ts";
import type { Frame } from "../graph/frame.ts";
import type { Expression } from "../graph/variables.ts";
import { reasonOf } from "../services/backend.ts";
import { reportActivity } from "../services/report.ts";
import type { ToolOffer } from "./tools.ts";
import { fitToUrl } from "./url.ts";

/** What nodes ask of services. Each request is one stored step. */

const MOST_CHUNKS = 100;
const LONGEST_QUERY = 10_000;
const MOST_RESULTS = 20;
const USUAL_RESULTS = 5;
const INFERENCE_TIMEOUT_MS = 120_000;

/** Without a retrieval service, `collectionId` is a folder. */
export function retrieve(frame: Frame, collectionId: string, text: string, topK: number): Promise<string> {
  const { environment } = frame.program;
  const query = { collectionId, query: text.slice(0, LONGEST_QUERY).toWellFormed(), topK: Math.min(topK, MOST_CHUNKS) };
  return frame.step(
    "retrieve",
    async ({ documents }, { signal }) => {
      const chunks = await (environment.retriever ?? documents).query(query, { signal });
      reportActivity(environment, "rag_query", `Retrieved ${chunks.length} chunks.`, { node: frame.node });
      return chunks.map(({ content }) => content).join("\n---\n");
    },
    { input: query },
  );
}

export async function fetchText(frame: Frame, address: Expression, maxChars: number): Promise<string> {
  const { ctx } = frame;
  const url = toText(await frame.evaluate(address, fitToUrl));
  const access = ctx.service(webAccess);
  return ctx.step("fetch", ({ signal }) => fetchPage(url.trim(), { ...access, maxChars, signal }), { input: url });
}

export function searchTool(maxResults: number): ToolOffer {
  const most = maxResults >= 1 && maxResults <= MOST_RESULTS ? maxResults : USUAL_RESULTS;
  return {
    name: "web_search",
    description: `Searches the web, and gives the title, URL and a snippet of up to ${most} results.`,
    parameters: { query: "string", count: "int" },
    optional: ["count"],
    run(args, { ctx, program }) {
      const { apiKey = "", baseUrl } = program.environment.webSearch ?? {};
      const [query, wanted] = [String(args.query).trim(), Number(args.count)];
      if (query === "") throw new Error("The query is blank.");
      const count = wanted >= 1 && wanted <= most ? wanted : most;
      return ctx.step("web_search", ({ signal }) => searchWeb(query, { apiKey, baseUrl, count, signal }), {
        input: query,
      });
    },
  };
}

const isTensorMap = (text: string) => isPlain(jsonIn(text));

export interface InferenceService {
  url: string;
  model: string;
  apiKey?: string;
}

/** Gives the service's result as JSON text. */
export function infer({ ctx }: Frame, { url, model, apiKey }: InferenceService, body: Value): Promise<string> {
  if (typeof body === "string" ? !isTensorMap(body) : typeof body !== "object" || body.length === 0) {
    throw new TypeError("Its input must be an image that is not empty, or a JSON map of tensors.");
  }
  const [route, type] =
    typeof body === "string" ? ["tensors", "application/json"] : ["binary", "application/octet-stream"];
  const headers = { "content-type": type, ...(apiKey && { authorization: `Bearer ${apiKey}` }) };
  const address = `${url.replace(/\/+$/, "")}/models/${encodeURIComponent(model)}/infer/${route}`;
  return ctx.step(
    "infer",
    async ({ signal }) => {
      const request = { method: "POST", headers, body: body as string | Uint8Array, signal };
      const response = await fetch(address, request).catch((cause: unknown) => {
        throw new Error(`The service of the model ${quote(model)} is out of reach: ${reasonOf(cause)}`, { cause });
      });
      const charset = charsetOf(response.headers.get("content-type"));
      const text = textIn(new Uint8Array(await response.arrayBuffer()), charset) ?? "bytes that are not text";
      if (response.ok && isTensorMap(text)) return text.trim();
      throw new Error(`The service of the model ${quote(model)} answered ${response.status}: ${text.slice(0, 200)}`);
    },
    { timeoutMs: INFERENCE_TIMEOUT_MS },
  );
}
