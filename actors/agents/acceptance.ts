import { jsonOr } from "#actors/common";
import { checked, shownSchema, toText } from "#actors/tools";
import { type Context, hasCode, type JsonSchema, messageOf, type Span } from "#core";
import { type ModelReply, type ModelUsage, NO_USAGE } from "#models";
import { readOutput } from "./output.ts";
import { reviewContract, type Verdict } from "./review.ts";
import type { AgentSpec } from "./spec.ts";
import { toValidator, validate, type Validator } from "./validate.ts";

const DEFAULT_ATTEMPTS = 3;

interface ParsedReply {
  text: string;
  value: unknown;
  verdict?: Verdict;
}

export type ReplyCheck = { usage: ModelUsage } & (ParsedReply | { reason: string });

/** The credentials that were turned back in a reply. One from JSON text may reach a judge with its escapes or without. */
function secretsIn(text: string, hidden: readonly Span[]): string[] {
  const written = hidden.map((span) => text.slice(...span));
  return [...new Set(written.flatMap((secret) => [secret, String(jsonOr(`"${secret}"`, secret))]))];
}

/** What a final reply must be, and whether one is. */
export class Acceptance {
  readonly attempts: number;
  /** For the provider. */
  readonly schema: JsonSchema | undefined;
  /** For the system message. */
  readonly instructions: string | undefined;
  readonly #validator: Validator;

  constructor(private readonly spec: AgentSpec) {
    const output = spec.output && shownSchema(spec.output);
    const contract = spec.review && reviewContract(spec.review, output);
    this.schema = contract?.schema ?? output;
    this.instructions = contract?.instructions;
    this.#validator = toValidator(spec.validate);
    this.attempts = this.#validator.attempts ?? DEFAULT_ATTEMPTS;
  }

  /** Whether a reply can fail for what it says, and not only for its form. */
  get checksContent(): boolean {
    return this.#validator.rules.length + this.#validator.judges.length > 0;
  }

  async #read(text: string): Promise<ParsedReply> {
    const { output, review } = this.spec;
    if (!review || !this.schema) return { text, value: output ? await readOutput(text, output) : text };
    const verdict = (await readOutput(text, this.schema)) as Verdict;
    const answer = verdict.primary_output;
    const value = output ? await checked(output, answer, "INVALID_OUTPUT", "primary_output") : answer;
    return { text: toText(answer), value, verdict };
  }

  async check(ctx: Context, { text, hidden = [] }: ModelReply, request: string): Promise<ReplyCheck> {
    let parsed: ParsedReply;
    try {
      parsed = await this.#read(text);
    } catch (error) {
      if (hasCode(error, "INVALID_OUTPUT")) return { reason: messageOf(error).toWellFormed(), usage: NO_USAGE };
      throw error;
    }
    const { model, provider, baseUrl, credential, price } = this.spec;
    const own = { model, provider, baseUrl, credential, price };
    const secrets = secretsIn(text, hidden);
    const { reason, usage } = await validate(ctx, this.#validator, { ...parsed, request, secrets }, own);
    return reason === undefined ? { ...parsed, usage } : { reason, usage };
  }
}
