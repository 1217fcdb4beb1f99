import type { Context } from "#core";
import {
  callModelWith,
  credentials,
  modelConfig,
  type ModelReply,
  type ModelRequest,
  type ModelTarget,
  routeOf,
} from "#models";
import { redirected } from "../api/settings.ts";
import { withDailyBudgets } from "./daily-budget.ts";
import type { AgentPlan, TeamPlan } from "./plan.ts";
import { missingSecret, type SecretRef, variableFor } from "./secrets.ts";

/** A model that reasons spends tokens before its first word. With a judge's own 500, this fits a limit of 4,096. */
const REASONING_TOKENS = 3500;

/** An agent, or the team itself where it has none for a call. */
export interface Caller {
  plan: TeamPlan;
  agent: AgentPlan | undefined;
}

/** A variable from the Secrets and ConfigMaps of an agent's `envFrom`. */
function shipped({ plan, agent }: Caller, key: string): string | undefined {
  const inSecret = (name: string) => process.env[variableFor({ name, key })] || plan.secrets.inFiles({ name, key });
  const values = agent?.environment.map((from) => (typeof from === "string" ? inSecret(from) : from[key]));
  return values?.findLast((value) => value)?.trim();
}

function routeIfAny(ctx: Context, target: ModelTarget) {
  try {
    return routeOf(ctx.service(modelConfig), ctx.options, target);
  } catch {
    // The call meets the same fault inside its step, where it is stored.
    return undefined;
  }
}

/** An address that a Secret of the files has, and this node lacks. */
function lostAddress({ plan, agent }: Caller): SecretRef | undefined {
  return agent?.environment
    .flatMap((name) => (typeof name === "string" ? { name, key: "OPENAI_BASE_URL" } : []))
    .find((wanted) => plan.secrets.declares(wanted) && plan.secrets.inFiles(wanted) === undefined);
}

/**
 * What the node has set wins over `envFrom`, whose values are often placeholders or hosts inside a cluster. But an
 * address from the files gets only the key from the files.
 */
export function targetFor(ctx: Context, caller: Caller, model: string | undefined): ModelTarget {
  const chosen = process.env.AGENT_PROVIDER || shipped(caller, "AGENT_PROVIDER");
  const target: ModelTarget = { model, provider: chosen === "auto" ? undefined : chosen };
  const route = caller.agent?.environment.length ? routeIfAny(ctx, target) : undefined;
  if (!route || ("apiKey" in route.provider && route.provider.apiKey)) return target;

  const names = [route.provider.credential ?? []].flat();
  const key = names.map((name) => shipped(caller, name)).find((value) => value);
  const atOpenAi = route.name === "openai" && route.provider.baseUrl?.startsWith("https://api.openai.com/");
  const baseUrl = atOpenAi ? shipped(caller, "OPENAI_BASE_URL") : undefined;
  if (baseUrl) return { ...target, provider: route.name, baseUrl: redirected(ctx, baseUrl), credential: () => key };
  // The prompt must not go to OpenAI instead. Looking up the key is what fails, since that happens inside the step.
  const lost = atOpenAi && lostAddress(caller);
  if (lost) return { ...target, credential: () => Promise.reject(missingSecret(lost)) };
  if (!key) return target;
  async function credential(): Promise<string | undefined> {
    const own = await Promise.all(names.map(async (name) => ctx.service(credentials)(name)));
    return own.find((value) => value) ?? key;
  }
  return { ...target, credential };
}

/** Such a call has no time limit, so this is how long its tokens stay reserved if its node dies. */
const RESERVATION_MS = 120_000;

/** One call with no tools, as a judge, a router or a summary makes it. It reaches its model as the agent would, and the team pays. */
export function askModel(
  ctx: Context,
  step: string,
  caller: Caller,
  { model = caller.agent?.model, ...request }: ModelRequest & { model?: string },
): Promise<ModelReply> {
  const budgeted = withDailyBudgets(ctx, caller.plan.daily ? [caller.plan.daily] : [], step, RESERVATION_MS);
  const asked = { ...targetFor(ctx, caller, model), ...request, quiet: true, allowTruncated: true };
  return callModelWith(budgeted, step, asked, { reasoningTokens: REASONING_TOKENS });
}
