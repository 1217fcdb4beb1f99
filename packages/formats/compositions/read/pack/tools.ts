import {
  isToolset,
  nodeTools,
  type Tool,
  tool,
  type ToolContext,
  toolIn,
  type ToolModule,
  toolName,
} from "#actors/tools";
import { type Context, isPlain, quote, TroupeError } from "#core";
import type { Attempt } from "../../run/steps.ts";
import { parsedOrText } from "../../run/texts.ts";
import { listOf } from "../outline.ts";
import { type Composition, type Step, type ToolStep, withChildren } from "../shapes.ts";
import type { Pack } from "./pack.ts";

const DEFAULT_TIMEOUT_MS = 30_000;

/** Drops optional nulls, and converts text to the declared type where it can be. */
function coerced(value: unknown, schema: unknown): unknown {
  if (!isPlain(schema)) return value;
  const { type, properties, required, items } = schema;
  if (Array.isArray(value)) return value.map((item) => coerced(item, items));
  if (isPlain(value)) {
    const declared = new Map(Object.entries(isPlain(properties) ? properties : {}));
    const kept = Object.entries(value).filter(
      ([key, field]) => field !== null || !declared.has(key) || listOf(required).includes(key),
    );
    return Object.fromEntries(kept.map(([key, field]) => [key, coerced(field, declared.get(key))]));
  }
  const types = [type].flat();
  if (typeof value !== "string" || types.includes("string")) return value;
  const parsed = parsedOrText(value);
  const kind = Array.isArray(parsed) ? "array" : parsed === null ? "null" : typeof parsed;
  return kind !== "string" && (types.includes(kind) || (kind === "number" && types.includes("integer")))
    ? coerced(parsed, schema)
    : value;
}

/** A server's tool goes by its own name, or by `server.tool`, `server__tool` or `mcp__server__tool`. */
function isServed({ name }: Tool, key: string): boolean {
  const wanted = toolName(key.replace(/^mcp__/, ""));
  return name === wanted || name === toolName(key.replace(".", "__")) || name.slice(name.indexOf("__") + 2) === wanted;
}

/** A server answers in text, which mostly holds JSON. */
function readingJson(served: Tool): Tool {
  const { finish, spec } = served;
  const { run } = spec;
  if (typeof run !== "function") return served;
  const read = (result: unknown) => (typeof result === "string" ? parsedOrText(result) : result);
  return {
    ...served,
    spec: { ...spec, run: async (args, ctx) => read(await run(args, ctx)) },
    finish:
      finish &&
      ((ctx, first, args, step) => finish(ctx, first, args, (work) => step(async (info) => read(await work(info))))),
  };
}

export const noCodeFor = (key: string): TroupeError =>
  new TroupeError(
    "UNKNOWN_TOOL",
    `There is no code for the tool ${quote(key)}. Export it, or an MCP server that has it, from the module that --tools names.`,
  );

const absent = (key: string) => tool({ name: toolName(key), run: () => Promise.reject(noCodeFor(key)) });

/** The tool steps that no branch can skip, and for which neither the module nor any server can have code. */
export function stepsWithoutCode({ steps }: Composition, pack: Pack, module: ToolModule): ToolStep[] {
  if (pack.servers.length > 0 || Object.values(module).some(isToolset)) return [];
  const targets = new Set(steps.flatMap((step) => (step.kind === "branch" ? [step.then, step.else] : [])));
  const certain: Step[] = [];
  for (const step of steps) {
    if (targets.has(step.id) || (step.depends_on?.length && step.depends_on.every((id) => targets.has(id))))
      targets.add(step.id);
    else certain.push(step);
  }
  const hasCode = (key: string) => toolIn(module, key) ?? toolIn(module, pack.tools.get(key)?.name ?? key);
  return withChildren(certain).filter((step): step is ToolStep => step.kind === "tool" && !hasCode(step.tool));
}

/** The pack's declarations, each with the code that this node has for it. A model sees the declared names. */
export async function toolsFor(
  keys: readonly string[],
  pack: Pack,
  ctx: Context,
  timeoutMs = DEFAULT_TIMEOUT_MS,
): Promise<Tool[]> {
  const module = ctx.service(nodeTools);
  let served: Tool[] | undefined;
  const codeFor = async (names: string[]) => {
    const exported = names.map((name) => toolIn(module, name)).find(Boolean);
    if (exported) return exported;
    const servers = [...Object.values(module).filter(isToolset), ...pack.servers];
    served ??= (await Promise.all(servers.map((server) => server.tools(ctx)))).flat();
    const found = names.map((name) => served?.find((each) => isServed(each, name))).find(Boolean);
    return found && readingJson(found);
  };

  const tools: Tool[] = [];
  for (const key of keys) {
    const { name: declaredName = key, description, parameters } = pack.tools.get(key) ?? {};
    const code = (await codeFor([key, declaredName])) ?? absent(key);
    const isTaken = tools.some((each) => each.name === toolName(declaredName));
    const name = toolName(isTaken ? `${key}_${tools.length}` : declaredName);
    const declared = parameters ? tool({ name, input: parameters, run: () => undefined }) : undefined;
    tools.push({
      ...code,
      name,
      description: description || code.description,
      parameters: (declared ?? code).parameters,
      accept: async (args) => code.accept(declared ? await declared.accept(coerced(args, parameters)) : args),
      spec: { ...code.spec, timeoutMs: code.spec.timeoutMs ?? timeoutMs },
    });
  }
  return tools;
}

/** A step's attempts are one call to the tool, made again: it sees one key, and a rising count. */
export function forAttempt(made: Tool, { key, attempt }: Attempt): Tool {
  const { run, retry } = made.spec;
  if (typeof run !== "function") return made;
  const own = { key: { value: key }, ...(!retry && { attempt: { value: attempt } }) };
  return { ...made, spec: { ...made.spec, run: (args, ctx) => run(args, Object.create(ctx, own) as ToolContext) } };
}
