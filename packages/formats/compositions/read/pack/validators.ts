import { z } from "zod";
import { type AgentResult, type AgentSpec, runAgent } from "#actors/agents";
import { asText } from "#actors/common";
import { type Context, quote, TroupeError } from "#core";
import { parseShape, Problems, valueAt } from "#formats/common";
import { type Composition, mapping, withChildren } from "../shapes.ts";
import type { Pack, PromptPlace } from "./pack.ts";
import { type Reply, type Rule, VALIDATOR_TYPES } from "./validator-types.ts";

export interface Validator {
  type: string;
  blocks: boolean;
  rule: Rule;
}

/** By the names that steps give their prompts. A prompt with none is left out. */
export type Validators = ReadonlyMap<string, Validator[]>;

const validatorShape = z.strictObject({
  type: z.string().min(1),
  enabled: z.boolean().nullish(),
  fail_on_violation: z.boolean().nullish(),
  message: z.string().nullish(),
  params: mapping.nullish(),
});

function readValidator({ document, path, blocksByDefault = false }: PromptPlace, problems: Problems): Validator[] {
  if (valueAt(document.value, [...path, "enabled"]) === false) return [];
  const written = parseShape(validatorShape, document, problems, { at: path });
  if (!written) return [];
  const { type, message } = written;
  const blocks = written.fail_on_violation ?? blocksByDefault;
  const shape = VALIDATOR_TYPES.get(type);
  if (!shape) {
    problems[blocks ? "error" : "warn"](
      document,
      [...path, "type"],
      `Troupe cannot apply a ${quote(type)} validator.`,
      {
        suggestion: `Use one of ${[...VALIDATOR_TYPES.keys()].join(", ")}, or set enabled: false.`,
      },
    );
    return [];
  }
  const params = { at: [...path, "params"], value: written.params ?? {} };
  const rule = parseShape(shape, document, blocks ? problems : new Problems(), params);
  if (!rule) {
    if (!blocks)
      problems.warn(document, params.at, `Troupe cannot apply a ${quote(type)} validator with these params.`);
    return [];
  }
  const withMessage: Rule = (reply) => {
    const reason = rule(reply);
    return reason && message ? `${message} (${reason})` : reason;
  };
  return [{ type, blocks, rule: withMessage }];
}

/** The enabled validators of the prompts that a composition uses. A blocking one that cannot be applied is an error. */
export function readValidators({ steps }: Composition, pack: Pack, problems: Problems): Validators {
  const used = new Set(withChildren(steps).flatMap((step) => ("prompt_task" in step ? [step.prompt_task] : [])));
  const validators = new Map<string, Validator[]>();
  for (const [name, place] of pack.promptPlaces) {
    if (!used.has(name)) continue;
    const at = [...place.path, "validators"];
    const list = parseShape(z.array(z.unknown()).nullish(), place.document, problems, { at }) ?? [];
    const enabled = list.flatMap((_, index) => readValidator({ ...place, path: [...at, index] }, problems));
    if (enabled.length > 0) validators.set(name, enabled);
  }
  return validators;
}

/** Runs an agent whose reply must pass the blocking validators. What the others find is only recorded. */
export async function runValidated(
  ctx: Context,
  spec: AgentSpec,
  input: string,
  validators: readonly Validator[] = [],
): Promise<AgentResult> {
  if (validators.length === 0) return runAgent(ctx, spec, input);
  const blocking = validators.filter(({ blocks }) => blocks);
  let reply: Reply = { text: "", tokens: 0 };
  const refusal = () => blocking.flatMap(({ rule }) => rule(reply) ?? []).join(" ") || undefined;
  const onReply: AgentSpec["onReply"] = ({ text, usage }) => void (reply = { text, tokens: usage.outputTokens });
  const result = await runAgent(ctx, { ...spec, onReply, ...(blocking.length > 0 && { validate: refusal }) }, input);

  // The loop checks no reply that ends it with a tool's call, and the tool has run, so there is no second try.
  if (result.stoppedBy) {
    if (reply.text.trim() === "") reply = { ...reply, text: asText(result.stoppedBy.args) };
    const reason = refusal();
    if (reason)
      throw new TroupeError("VALIDATION_FAILED", `${quote(ctx.id)} ended with no acceptable reply. ${reason}`);
  }
  for (const { type, blocks, rule } of validators) {
    const reason = blocks ? undefined : rule(reply);
    if (reason === undefined) continue;
    ctx.log.warn({ validator: type }, `${reason} It passes, since its validator does not block.`);
    ctx.emit("composition.validator.violated", { step_id: spec.outputName, type, reason });
  }
  return result;
}
