import { type Context, isPlain } from "#core";
import { type Answer, type Question, ToolFailure } from "./connection.ts";

/** The question in the parameters of an `elicitation/create` request. */
export function questionIn(params: unknown): Question {
  const { message, url, requestedSchema } = isPlain(params) ? params : {};
  if (typeof message === "string" && typeof url === "string") return { text: message, url };
  if (typeof message === "string" && isPlain(requestedSchema)) return { text: message, schema: requestedSchema };
  throw new ToolFailure("it asks for input, but with no message, or with neither a form nor a page");
}

/** Asks a person the questions of one call. If the call must be made again, they are not asked the same twice. */
export class Interview {
  /** How many questions a person has answered. */
  get answered(): number {
    return this.#given.length;
  }

  readonly #given: { question: string; answer: Answer; used: boolean }[] = [];

  constructor(
    private readonly ctx: Context,
    private readonly about: { server: string; tool: string; args: unknown },
  ) {}

  startOver(): void {
    for (const each of this.#given) each.used = false;
  }

  async answer(question: Question): Promise<Answer> {
    const asked = JSON.stringify(question);
    const earlier = this.#given.find((each) => !each.used && each.question === asked);
    if (earlier) return Object.assign(earlier, { used: true }).answer;
    const answer = await this.#ask(question);
    this.#given.push({ question: asked, answer, used: true });
    return answer;
  }

  async #ask({ text, schema, url }: Question): Promise<Answer> {
    const question = { kind: "input", text, ...(url !== undefined && { url }), ...this.about };
    const wanted = schema ? { ...schema, type: ["object", "null"] } : { type: "boolean" };
    const given = await this.ctx.ask(question, { schema: wanted });
    if (isPlain(given)) return { action: "accept", content: given };
    return { action: given === true ? "accept" : "decline" };
  }
}
