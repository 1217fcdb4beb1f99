import { invalid } from "#actors/common";
import { checkOptions, isPlain, omitRules, type OptionRules, quote, TroupeError } from "#core";
import { credentials, originOf } from "#models";
import { checkSecretValues, reveal, type SecretValues } from "../secrets.ts";
import { toJson, toText } from "../text.ts";
import { tool, type Tool, TOOL_OPTIONS, type ToolArguments, type ToolContext, type ToolOptions } from "../tool.ts";
import { bodyOf, parseUrl, webRequest } from "./request.ts";

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"] as const;

type Method = (typeof METHODS)[number];

export interface HttpToolOptions<Args = ToolArguments> extends Omit<ToolOptions<Args>, "run" | "ownSteps" | "uses"> {
  /** `{name}` after the host stands for that argument, which is then not sent again. */
  url: string | ((args: Args, ctx: ToolContext) => string);
  /** Default: POST. GET and DELETE send the arguments as a query, and the others as JSON. */
  method?: Method | Lowercase<Method>;
  headers?: SecretValues;
}

const OPTIONS: OptionRules<HttpToolOptions> = {
  ...omitRules(TOOL_OPTIONS, "run", "ownSteps", "uses"),
  url: "any",
  method: "string",
  headers: "any",
};
const PLACEHOLDER = /\{(\w+)\}/g;

function checkTemplate(name: string, url: string): void {
  if (/^https?:\/\/[^/?#{]+([/?#]|$)/i.test(url) && URL.canParse(url)) return;
  throw invalid(`The tool ${quote(name)} needs an http or https url, with no placeholder in its host.`);
}

const inUrl = (value: unknown) =>
  value instanceof Date ? value.toISOString() : typeof value === "bigint" ? String(value) : toText(value);

/** The URL, and the arguments that it does not hold. */
function fill(template: string, args: unknown): [url: string, rest: unknown] {
  const fields = isPlain(args) ? args : {};
  const rest = { ...fields };
  const url = template.replace(PLACEHOLDER, (_, name: string) => {
    const text = inUrl(fields[name] ?? "");
    // These would lead to another path, and no escape keeps a URL from folding them.
    if (/^\.{0,2}$/.test(text)) throw new TroupeError("INVALID_INPUT", `${name} cannot be ${quote(text)}.`);
    delete rest[name];
    return encodeURIComponent(text);
  });
  return [url, isPlain(args) ? rest : args];
}

function addQuery(url: URL, args: unknown): void {
  const fixed = new Set(url.searchParams.keys());
  for (const [name, value] of Object.entries(isPlain(args) ? args : { input: args })) {
    if (fixed.has(name)) continue;
    for (const each of [value ?? []].flat()) url.searchParams.append(name, inUrl(each));
  }
}

/** A tool that sends its arguments to a URL, and gives the body of the reply. */
export function httpTool<Args = ToolArguments>(options: HttpToolOptions<Args>): Tool {
  checkOptions("httpTool()", options, OPTIONS);
  const { url: target, method: given = "POST", headers, timeoutMs, ...described } = options;
  const method = String(given).toUpperCase() as Method;
  if (!METHODS.includes(method))
    throw invalid(`The method of ${quote(options.name)} must be one of ${METHODS.join(", ")}.`);
  if (typeof target !== "function") checkTemplate(options.name, target);
  checkSecretValues("headers", headers);

  async function run(args: Args, ctx: ToolContext): Promise<string> {
    const [address, rest] = typeof target === "function" ? [target(args, ctx), args] : fill(target, args);
    const url = parseUrl(address);
    const hasBody = method !== "GET" && method !== "DELETE";
    if (!hasBody) addQuery(url, rest);
    const { values, redact } = await reveal(headers, ctx.service(credentials));
    const response = await webRequest(url, {
      method,
      timeoutMs,
      signal: ctx.signal,
      headers: {
        ...(method !== "GET" && { "idempotency-key": ctx.key }),
        ...(hasBody && { "content-type": "application/json" }),
        ...values,
      },
      ...(hasBody && { body: toJson(rest) }),
    });
    return bodyOf(url, response, redact);
  }
  return { ...tool<Args>({ ...described, run }), ...(typeof target === "string" && { origin: originOf(target) }) };
}
