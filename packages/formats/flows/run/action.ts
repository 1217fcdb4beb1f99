import {
  type ActionCall,
  actionsOf,
  type AnyAction,
  CommandText,
  fieldNamed,
  runAction,
  userAdapters,
} from "#actors/adapters";
import { type Context, type Fields, quote, setField, storedCalls, TroupeError } from "#core";
import type { Words } from "../expressions/fill.ts";
import type { Pattern } from "../expressions/template.ts";
import type { Flow, FlowNode } from "../read/model.ts";
import { evaluate, evaluateAndKeep } from "./evaluate.ts";
import { writeMemory } from "./memory.ts";
import { flowActions, planner } from "./planner.ts";
import { keep, type Kept } from "./values.ts";

/** Gives the adapters the file's own workspace, where the run names none. */
function inWorkspace(ctx: Context, { workspace }: Flow): Context {
  if (workspace === undefined || ctx.options.workspace !== undefined) return ctx;
  // A spread would read each option, which a sweep takes for a use of the ones that it varies.
  const options: unknown = Object.create(ctx.options, { workspace: { value: workspace } });
  return new Proxy(ctx, {
    get: (target, key) => (key === "options" ? options : (Reflect.get(target, key) as unknown)),
  });
}

/** Keeps the values in a command apart from what its author wrote. */
function asCommand(filled: unknown, pattern: Pattern): unknown {
  if (pattern.kind === "words") return new CommandText((filled as Words).texts, (filled as Words).values);
  if (pattern.kind === "list") return pattern.items.map((item, at) => asCommand((filled as unknown[])[at], item));
  return filled;
}

function withCommands(filled: Fields, { fields: { pattern } }: FlowNode, action: AnyAction | undefined): Fields {
  for (const [key, field] of pattern.kind === "mapping" ? pattern.fields : []) {
    const [, { words = false } = {}] = fieldNamed(action?.fields ?? {}, key) ?? [];
    if (words && key in filled) filled[key] = asCommand(filled[key], field);
  }
  return filled;
}

/** An executor's time limit leaves out its waits, and this action is nothing else. */
async function expire(ctx: Context, { id, timeoutMs }: FlowNode): Promise<never> {
  await ctx.sleep(timeoutMs as number);
  throw new TroupeError("TIMEOUT", `${quote(id)} timed out after ${timeoutMs} ms.`);
}

/** A stored run may have begun an action with Infinity in a field, and must replay it in order to finish. */
const hasBegun = (ctx: Context) => storedCalls(ctx).some((key) => !/^(get:|step:(evaluate|keep)#)/.test(key));

/** One attempt at a node: fills its fields, does its action, and gives its output. `inputs` are the nodes that led here. */
export async function act(ctx: Context, flow: Flow, node: FlowNode, inputs: string[]): Promise<Kept> {
  const { id, use, fields: template, timeoutMs } = node;
  const what = `output of ${quote(id)}`;
  const action = flowActions(flow.adapters).get(use);
  if (use === "utility.merge" && action === actionsOf().get(use))
    return evaluateAndKeep(ctx, flow, { template, timeoutMs, merging: inputs }, what);

  const args = withCommands(
    (await evaluate(ctx, flow, { template, timeoutMs, allowsNonFinite: hasBegun(ctx) })) as Fields,
    node,
    action,
  );
  // Or else a command would still be ended at its own default.
  if (timeoutMs && action?.fields?.timeoutMs?.authorOnly) args.timeoutMs ??= timeoutMs;
  const writes: Fields = {};
  const call: ActionCall = {
    node: id,
    // Later ones win, so a user's own `ai.plan` takes the place of the planner.
    adapters: [planner(flow.adapters), ...ctx.service(userAdapters), ...flow.adapters],
    remember: (key, value) => setField(writes, key, value),
    review: node.review,
  };
  const acting = runAction(inWorkspace(ctx, flow), use, args, call);
  const output = await (use === "utility.sleep" && timeoutMs ? Promise.race([acting, expire(ctx, node)]) : acting);
  const kept = await keep(ctx, output, what);
  await writeMemory(ctx, flow, writes);
  return kept;
}
