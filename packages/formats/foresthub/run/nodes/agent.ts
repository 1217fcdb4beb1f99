import { type AgentSpec, runAgent } from "#actors/agents";
import { jsonIn } from "#actors/common";
import type { Tool } from "#actors/tools";
import { isPlain, type JsonSchema, messageOf, quote, type Schema } from "#core";
import { modelConfig, type ModelReply } from "#models";
import type { Reference } from "../../api/references.ts";
import { coerce, type DataType } from "../../api/values.ts";
import type { Frame } from "../graph/frame.ts";
import type { OutputBinding } from "../graph/variables.ts";
import type { Exit, OutgoingEdge } from "../program.ts";
import { reachOf, targetOf } from "../services/models.ts";
import { reportActivity } from "../services/report.ts";
import { memoryIndex, type MemoryRef, memoryTools } from "./memory-tools.ts";
import { JSON_TYPES, type ToolOffer, toolsFrom } from "./tools.ts";

export interface Declaration {
  name: string;
  dataType: DataType;
  mode: "emit" | "assign";
  uid: string;
  target?: Reference;
}

export interface AgentNode {
  id: string;
  model: string;
  instructions: string;
  /** 0 or less is no limit. */
  maxTurns: number;
  answer: OutputBinding | undefined;
  declarations: Declaration[];
  memory: MemoryRef[];
  /** Its `ctrl` edges, in the file's order. */
  edges: OutgoingEdge[];
  /** Asked for at run time, since agents may be each other's tools. */
  tools(): ToolOffer[];
}

/** With no limit on turns, a model must not be left to call a broken tool for ever. */
const MOST_TOOL_ERRORS = 5;
const MAX_AGENT_DEPTH = 16;

const tokenOf = (index: number) => `choice_${index}`;
const branches = ({ edges }: AgentNode) => edges.length > 1;
const isStructured = (agent: AgentNode) => branches(agent) || agent.declarations.length > 0;

function formatOf(agent: AgentNode): JsonSchema {
  const properties = {
    answer: { type: "string" },
    ...Object.fromEntries(agent.declarations.map(({ name, dataType }) => [name, { type: JSON_TYPES[dataType] }])),
    ...(branches(agent) && { choice: { type: "string", enum: agent.edges.map((_, index) => tokenOf(index)) } }),
  };
  const required = Object.keys(properties);
  return { title: `${agent.id}_output`, type: "object", properties, required, additionalProperties: false };
}

/** The model is shown the whole format, but the reply is read by the format's own, looser rules. */
function shownOnly(format: JsonSchema): Schema {
  const validate = (value: unknown) => (isPlain(value) ? { value } : { issues: [{ message: "must be an object" }] });
  const standard = { version: 1 as const, vendor: "troupe", validate, jsonSchema: { input: () => format } };
  return { "~standard": standard };
}

function choices({ edges }: AgentNode): string {
  const list = edges.map(({ description }, index) => `- ${tokenOf(index)}: ${description}`);
  return ['Set "choice" to the one of these that should happen next:', ...list].join("\n");
}

/** One run of the model and its tools. `depth` counts the agents that are waiting for it as their tool. */
export async function runAgentLoop(frame: Frame, agent: AgentNode, prompts: readonly string[], depth = 0) {
  const { ctx, program } = frame;
  if (prompts.length === 0) throw new Error("The conversation is empty. Lead into it with an agentTask edge.");
  if (depth > MAX_AGENT_DEPTH) throw new Error(`Agents call each other more than ${MAX_AGENT_DEPTH} deep.`);
  const { relayed, index } = await frame.step("brief", async (session) => {
    const reach = await reachOf(program, session.services, ctx.options, agent.model);
    return { relayed: reach.relayed, index: await memoryIndex(session.memory, agent.memory) };
  });
  const activity = { node: agent.id, model: agent.model };
  const tools: Tool[] = toolsFrom([...agent.tools(), ...memoryTools(agent.memory)], frame, depth);
  let toolErrors = 0;
  const spec: AgentSpec = {
    ...targetOf(program, ctx.service(modelConfig), agent.model, relayed),
    instructions: [agent.instructions, branches(agent) && choices(agent), index].filter(Boolean).join("\n\n"),
    tools,
    maxTurns: agent.maxTurns > 0 ? agent.maxTurns : Infinity,
    oneToolAtATime: true,
    isFatal: () => ++toolErrors > MOST_TOOL_ERRORS,
    ...(isStructured(agent) && { output: shownOnly(formatOf(agent)), validate: { attempts: 1 } }),
    onReply(reply: ModelReply) {
      reportActivity(program.environment, "llm_generate", `${agent.model} replied.`, activity);
      // A structured answer ends the loop, whatever else the model asks for.
      if (isStructured(agent) && isPlain(jsonIn(reply.text))) reply.toolCalls = [];
    },
  };
  const messages = prompts.map((content) => ({ role: "user" as const, content }));
  const { text, value, turns } = await runAgent(ctx, spec, messages);
  if (text === "") throw new Error("The model gave neither text nor a tool call.");
  reportActivity(program.environment, "agent_run", `Agent ${quote(agent.id)} has answered.`, { ...activity, turns });
  return { text, fields: isStructured(agent) ? (value as Record<string, unknown>) : { answer: text } };
}

export async function runAgentNode(frame: Frame, agent: AgentNode): Promise<Exit> {
  const { fields } = await runAgentLoop(frame, agent, frame.scope.conversation);
  frame.bind(agent.answer, typeof fields.answer === "string" ? fields.answer : "", "answer");
  for (const { name, dataType, uid, mode, target } of agent.declarations) {
    if (!Object.hasOwn(fields, name)) throw new Error(`The model left out ${quote(name)}.`);
    try {
      frame.bind({ active: true, mode, target }, coerce(fields[name], dataType), uid);
    } catch (cause) {
      throw new Error(`The model's ${quote(name)} cannot be stored. ${messageOf(cause)}`, { cause });
    }
  }
  if (!branches(agent)) return agent.edges[0];
  const chosen = agent.edges.find((_, index) => tokenOf(index) === fields.choice);
  if (!chosen) throw new Error(`The model's choice, ${JSON.stringify(fields.choice)}, is none of those offered.`);
  return chosen;
}

export const agentTool = (agent: AgentNode, name: string, description: string): ToolOffer => ({
  name,
  description,
  parameters: { prompt: "string" },
  run: async ({ prompt }, frame, depth) => (await runAgentLoop(frame, agent, [String(prompt)], depth + 1)).text,
});
