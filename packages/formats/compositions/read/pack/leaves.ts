import { type AgentResult, type AgentSpec, readOutput, type ToolOutcome } from "#actors/agents";
import { asText } from "#actors/common";
import { callTool, nodeTools, type Tool, toolName } from "#actors/tools";
import { type Context, hasCode, quote, TroupeError } from "#core";
import type { Host } from "../../run/steps.ts";
import { messageText, parsedOrText } from "../../run/texts.ts";
import type { Composition, ModelStep, Settings } from "../shapes.ts";
import type { Pack } from "./pack.ts";
import type { Schemas } from "./schema-files.ts";
import type { Prompt } from "./shapes.ts";
import { fill, hasPlaceholders, render, variablesOf } from "./templates.ts";
import { stepsWithoutCode, forAttempt, noCodeFor, toolsFor } from "./tools.ts";
import { runValidated, type Validators } from "./validators.ts";

const DEFAULT_ROUNDS = 50;
const TOLERATED_REPEATS = 2;

function samplingOf({ parameters }: Prompt): AgentSpec {
  return {
    temperature: parameters?.temperature ?? undefined,
    maxTokens: parameters?.max_tokens ?? undefined,
    topP: parameters?.top_p ?? undefined,
    frequencyPenalty: parameters?.frequency_penalty ?? undefined,
    presencePenalty: parameters?.presence_penalty ?? undefined,
  };
}

/** Corrects a model that makes one call a third time, and ends the step if it goes on. */
function againstRepeats(): Pick<AgentSpec, "beforeTool" | "isFatal"> {
  const counts = new Map<string, number>();
  return {
    beforeTool({ name, args }) {
      const call = `${name} ${messageText(args)}`;
      const earlier = counts.get(call) ?? 0;
      counts.set(call, earlier + 1);
      if (earlier < TOLERATED_REPEATS) return undefined;
      if (earlier === TOLERATED_REPEATS)
        return { result: "You have made this very call twice. Use its result, or do something else." };
      throw new TroupeError("MAX_TURNS", `The model keeps making the same call of ${quote(name)}.`);
    },
    isFatal: (error) => hasCode(error, "MAX_TURNS"),
  };
}

export class PackHost implements Host {
  readonly #settings: Settings;

  constructor(
    private readonly pack: Pack,
    private readonly schemas: Schemas,
    private readonly composition: Composition,
    private readonly validators: Validators,
  ) {
    this.#settings = composition.engine?.troupe ?? {};
  }

  /** A step, since the node that replays it may have other tools. */
  async preflight(ctx: Context): Promise<void> {
    if (stepsWithoutCode(this.composition, this.pack, {}).length === 0) return;
    await ctx.step("tools", () => {
      const [withoutCode] = stepsWithoutCode(this.composition, this.pack, ctx.service(nodeTools));
      if (withoutCode) throw noCodeFor(withoutCode.tool);
    });
  }

  readonly perform: Host["perform"] = async (step, input, ctx, attempt) => {
    if (step.kind !== "tool") return this.#ask(step, input, ctx);
    const [tool] = await toolsFor([step.tool], this.pack, ctx, this.#settings.timeout_ms);
    return callTool(ctx, forAttempt(tool as Tool, attempt), input);
  };

  readonly rewording: Host["rewording"] = async (step, ctx) => {
    if (step.kind === "tool" || !hasPlaceholders(JSON.stringify(step.input ?? null))) return undefined;
    const variables = await variablesOf(this.#promptOf(step), ctx);
    return (text) => fill(text, variables);
  };

  #promptOf({ prompt_task }: ModelStep): Prompt {
    return this.pack.prompts.get(prompt_task) as Prompt;
  }

  async #loopOf(step: ModelStep, prompt: Prompt, ctx: Context): Promise<AgentSpec> {
    if (step.kind !== "agent") return {};
    const { max_rounds, blocklist } = prompt.tool_policy ?? {};
    const keys = [...new Set(step.tools)].filter((key) => prompt.tools?.includes(key) && !blocklist?.includes(key));
    const tools = await toolsFor(keys, this.pack, ctx, this.#settings.timeout_ms);
    if (tools.length === 0) return {};

    const { max_steps, tool_called } = step.termination;
    const rounds = Math.min(max_steps ?? DEFAULT_ROUNDS, max_rounds || Infinity);
    const loop = { tools, answerOnLastTurn: true, ...againstRepeats() };
    if (!tool_called) return { ...loop, maxTurns: rounds };
    const last = tools[keys.indexOf(tool_called)]?.name ?? toolName(tool_called);
    // The last round may be the one that calls it, so the round with no tools comes after.
    return { ...loop, maxTurns: rounds + 1, stopOn: ({ name }: ToolOutcome) => name === last };
  }

  async #ask(step: ModelStep, input: unknown, ctx: Context): Promise<unknown> {
    const prompt = this.#promptOf(step);
    const schema = this.schemas.get(step.output_schema ?? "");
    const spec: AgentSpec = {
      ...samplingOf(prompt),
      instructions: await render([step.prompt_task, prompt], this.pack.fragments, input, ctx),
      output: schema,
      outputName: step.id,
      metadata: { composition_step_id: step.id },
      timeoutMs: this.#settings.timeout_ms,
      ...(await this.#loopOf(step, prompt, ctx)),
    };
    const result = await runValidated(ctx, spec, messageText(input), this.validators.get(step.prompt_task));
    if (!schema) return this.#unchecked(step, result);
    return result.stoppedBy ? readOutput(asText(result.text.trim() || result.stoppedBy.args), schema) : result.value;
  }

  #unchecked({ output_schema }: ModelStep, { text, stoppedBy }: AgentResult): unknown {
    if (stoppedBy && text.trim() === "") return stoppedBy.args;
    return output_schema || this.#settings.parse_json ? parsedOrText(text) : text;
  }
}
