import { jsonIn } from "#actors/common";
import { type Context, isPlain, quote, service, storage } from "#core";
import type { ModelUsage } from "#models";
import type { Input } from "./input.ts";
import { askModel } from "./model-access.ts";
import type { AgentPlan, Capability, Lookup, Routing, StepPlan, Strategy, TeamPlan } from "./plan.ts";
import { renderField } from "./prompts.ts";
import { faultOf, stepKey, type Steps, TeamError } from "./record.ts";

/** How a step finds its agent at run time: by a registry, or by a router. */

/** The handlers on this node that have chosen each agent and not yet ended. */
const workload = service({ name: "troupe.teams.workload", create: () => new Map<string, Set<Context>>() });

export function releaseAgent(ctx: Context): void {
  for (const handlers of ctx.service(workload).values()) handlers.delete(ctx);
}

async function choose(
  ctx: Context,
  register: string,
  candidates: AgentPlan[],
  strategy: Strategy,
): Promise<AgentPlan | undefined> {
  const busy = ctx.service(workload);
  const hold = (index: number) => {
    const name = candidates[index]?.name ?? "";
    busy.set(name, (busy.get(name) ?? new Set<Context>()).add(ctx));
    ctx.signal.addEventListener("abort", () => releaseAgent(ctx));
    return index;
  };
  async function pick(): Promise<number> {
    if (strategy === "random") return hold(Math.floor(Math.random() * candidates.length));
    if (strategy === "least-busy") {
      const loads = candidates.map(({ name }) => busy.get(name)?.size ?? 0);
      return hold(loads.indexOf(Math.min(...loads)));
    }
    const turn = await ctx
      .service(storage)
      .update(`teams/turn/${register}`, (last) => (typeof last === "number" ? last + 1 : 0));
    return hold(turn % candidates.length);
  }
  return candidates.length === 0 ? undefined : candidates[await ctx.step("choose", pick)];
}

/** Steps that start together cannot see each other's records, so they count in the file's order. */
export function lookupsBefore(plan: TeamPlan, step: StepPlan, steps: Steps): number {
  const isDone = (name: string) => ["Succeeded", "Skipped"].includes(steps[stepKey(name)]?.phase ?? "");
  const position = plan.steps.indexOf(step);
  return plan.steps.filter(
    ({ name, member, condition, dependsOn }, at) =>
      steps[stepKey(name)]?.resolvedAgent !== undefined ||
      (at < position && member.kind === "lookup" && !condition && dependsOn.every(isDone)),
  ).length;
}

export async function lookUp(ctx: Context, lookup: Lookup, earlier: number): Promise<AgentPlan> {
  const { capability, candidates, strategy, fallback, maxDepth } = lookup;
  if (earlier >= maxDepth) {
    const message = `the registry's maxDepth is ${maxDepth}, and as many steps have found their agents through it.`;
    throw new TeamError({ reason: "MaxDelegationDepthExceeded", code: "LOOKUP_FAILED", message });
  }
  const agent = (await choose(ctx, capability, candidates, strategy)) ?? fallback;
  if (agent) return agent;
  const message = `no agent has the capability ${quote(capability)} with the step's tags, and there is no fallback.`;
  throw new TeamError({ reason: "RegistryLookupFailed", code: "LOOKUP_FAILED", message });
}

const routingFailed = (message: string, code = "ROUTING_FAILED") =>
  new TeamError({ reason: "RoutingFailed", code, message });

function routerInstructions({ instructions }: Routing, offered: Capability[], task: string): string {
  if (instructions) {
    const Capabilities = offered.map(({ id, description, tags }) => ({ ID: id, Description: description, Tags: tags }));
    return renderField(instructions, { Capabilities, Input: task });
  }
  const lines = offered.map(
    ({ id, description, tags }) =>
      `- ${id}: ${description.trim()}${tags.length > 0 ? ` (tags: ${tags.join(", ")})` : ""}`,
  );
  return [
    "You route a task to the one capability that fits it best. The capabilities are:",
    lines.join("\n"),
    'Answer with JSON only: {"capability": "ID", "reason": "one sentence"}. Leave the capability empty if none fits.',
  ].join("\n\n");
}

async function askRouter(
  ctx: Context,
  plan: TeamPlan,
  routing: Routing,
  input: Input,
  spend: (usage: ModelUsage) => void,
) {
  const offered = routing.capabilities.filter(
    ({ id }, index, all) => all.findIndex((each) => each.id === id) === index,
  );
  const [first] = offered;
  if (!first) return { capability: "", reason: "No agent has a capability." };
  const task = JSON.stringify(input);
  const messages = [
    { role: "system" as const, content: routerInstructions(routing, offered, task) },
    { role: "user" as const, content: task },
  ];
  const properties = { capability: { enum: offered.map(({ id }) => id) }, reason: { type: "string" } };
  const purpose = { kind: "json", schema: { properties } } as const;
  // A router has no `envFrom` of its own.
  const caller = { plan, agent: routing.fallback ?? first.agent };
  const { text, usage } = await askModel(ctx, "router", caller, { model: routing.model, messages, purpose }).catch(
    (error: unknown) => {
      const { message, code, budget } = faultOf(error);
      if (budget) throw error;
      throw routingFailed(`the router could not be asked: ${message}`, code);
    },
  );
  spend(usage);
  const answer = jsonIn(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1));
  if (!isPlain(answer))
    throw routingFailed(`the router did not answer with JSON: ${text.slice(0, 200).toWellFormed()}`);
  const textOf = (value: unknown) => (typeof value === "string" ? value.trim().toWellFormed() : "");
  return { capability: textOf(answer.capability), reason: textOf(answer.reason) };
}

export async function route(
  ctx: Context,
  plan: TeamPlan,
  routing: Routing,
  input: Input,
  spend: (usage: ModelUsage) => void,
) {
  const { capability, reason } = await askRouter(ctx, plan, routing, input, spend);
  const able = routing.capabilities.filter(({ id }) => id === capability).map(({ agent }) => agent);
  const agent = (await choose(ctx, capability, able, "least-busy")) ?? routing.fallback;
  if (agent) return { agent, selectedCapability: able.length > 0 ? capability : "", routingReason: reason };
  const problem = capability ? `no agent has the capability ${quote(capability)}` : "the router chose no capability";
  throw routingFailed(`${problem}, and there is no fallback. ${reason}`.trim());
}
