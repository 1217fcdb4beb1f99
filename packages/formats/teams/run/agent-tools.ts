import { httpTool, type SkippedServer, type Tool, tool, toolName, type ToolSource, watchedMcp } from "#actors/tools";
import { type Context, quote } from "#core";
import { redirected } from "../api/settings.ts";
import type { Input } from "./input.ts";
import type { AgentPlan, Field, TeamPlan } from "./plan.ts";
import { renderField, templateData } from "./prompts.ts";

const REQUEST_TIMEOUT_MS = 30_000;

/**
 * An input stays one part of the URL, unless it is the URL's start or has been escaped already. An empty one would
 * make a request about one thing a request about all, so only the query of a `GET` may have it.
 */
function renderUrl(url: Field, method: string | undefined, data: unknown): string {
  return renderField(url, data, (text, expression, before) => {
    const isStart = /^\s*\{\{-?\s*$/.test(url.template.source.slice(0, expression.at));
    if (isStart) return text;
    if (text === "" && !(method?.toUpperCase() === "GET" && before.includes("?")))
      throw new Error(`An input that is missing or empty cannot stand in the ${url.label}.`);
    if (/^\.\.?$/.test(text)) throw new Error(`An input of ${quote(text)} cannot stand in a URL.`);
    const isEscaped = expression.kind === "call" && expression.name === "urlquery";
    return isEscaped ? text : encodeURIComponent(text.toWellFormed()).replaceAll("%3A", ":");
  }).trim();
}

/** The agent's MCP servers and HTTP tools, at the addresses that this run and node give them. */
export function outsideTools(
  ctx: Context,
  plan: TeamPlan,
  agent: AgentPlan,
  input: Input,
  onSkipped: (server: SkippedServer) => void,
): ToolSource[] {
  const servers = agent.mcpServers.map(({ name, url, token }) => {
    const authorization = async () => {
      const secret = token && (await plan.secrets.expect(ctx, token));
      return secret ? `Bearer ${secret.trim()}` : undefined;
    };
    return watchedMcp(
      {
        name,
        url: redirected(ctx, url),
        dialect: "auto",
        optional: true,
        headers: { authorization },
        timeoutMs: REQUEST_TIMEOUT_MS,
      },
      onSkipped,
    );
  });
  const endpoints = agent.httpTools.map(({ name, url, ...described }) =>
    httpTool({
      ...described,
      name: toolName(name),
      url: () => redirected(ctx, renderUrl(url, described.method, templateData(plan, input, {}, "plain"))),
      timeoutMs: REQUEST_TIMEOUT_MS,
    }),
  );
  return [...servers, ...endpoints];
}

/** `delegate` and `submit_subtask`. Both wait for the answer that `handOver` gives. */
export function delegationTools(agent: AgentPlan, handOver: (role: string, prompt: string) => Promise<string>): Tool[] {
  const offer = (name: string, description: string, roles: string[], required: string[]) =>
    tool<{ role?: string; prompt: string }>({
      name,
      description: `${description} Several calls in one turn run at the same time.`,
      input: {
        type: "object",
        properties: {
          role: { type: "string", enum: roles },
          prompt: { type: "string", minLength: 1, description: "The task, with all that is needed to do it." },
        },
        required,
      },
      ownSteps: true,
      run: ({ role = agent.id, prompt }) => handOver(role, prompt),
    });
  const { id, delegates, splitsWork } = agent;
  const delegate = "Hands a task to another role of the team, and returns its answer.";
  const subtask = "Has a part of your task done by `role`, or else by a fresh copy of you, and returns the answer.";
  return [
    ...(delegates.length > 0 ? [offer("delegate", delegate, delegates, ["role", "prompt"])] : []),
    ...(splitsWork ? [offer("submit_subtask", subtask, [id, ...delegates], ["prompt"])] : []),
  ];
}
