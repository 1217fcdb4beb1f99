import { asText } from "#actors/common";
import { type Context, isPlain, quote, type Schema } from "#core";
import type { Parameter, TeamPlan } from "./plan.ts";

export type Input = Record<string, string>;

/** Bare text, as another executor or a model sends it, is the one input that it can be. */
function keyForText({ parameters }: TeamPlan): string {
  const required = parameters.filter((each) => each.required);
  const [only, other] = required.length > 0 ? required : parameters;
  return only && !other ? only.name : "prompt";
}

function missing({ name, description, place }: Parameter): string {
  const about = [place(), description?.trim()].filter(Boolean).join(": ");
  return `the required input ${quote(name)} is missing${about && ` (${about})`}`;
}

export function resolveInput(plan: TeamPlan, given: unknown): { value: Input } | { issues: { message: string }[] } {
  const fields = typeof given === "string" ? { [keyForText(plan)]: given } : (given ?? {});
  if (!isPlain(fields)) return { issues: [{ message: "it must be an object of the team's inputs" }] };
  const present = Object.entries(fields).filter(([, value]) => value !== undefined && value !== null);
  const input = new Map([
    ...Object.entries(plan.baseInput),
    ...present.map(([key, value]) => [key, asText(value)] as const),
  ]);

  const absent = plan.parameters.filter(({ name }) => !input.has(name));
  const issues = absent.filter(({ required }) => required).map((each) => ({ message: missing(each) }));
  for (const { name, default: value } of absent) if (value !== undefined) input.set(name, value);
  return issues.length > 0 ? { issues } : { value: Object.fromEntries(input) };
}

/** A param that a fork was given takes the place of the input of that name, if the team has one. */
export async function readInput(ctx: Context, { parameters }: TeamPlan): Promise<Input> {
  const input = { ...(await ctx.shared.get<Input>("input")) };
  const isInput = (name: string) => Object.hasOwn(input, name) || parameters.some((each) => each.name === name);
  const params = ctx.fork?.params ?? {};
  for (const name of Object.keys(params).filter(isInput)) {
    const own = Object.hasOwn(input, name) ? input[name] : "";
    // Read only where it is needed, since a sweep shares a run's past up to the first param that is read.
    const get = () => (params[name] === undefined ? own : asText(params[name]));
    Object.defineProperty(input, name, { enumerable: true, get });
  }
  return input;
}

/** Gives a run's input as texts, with the team's own values and defaults. Its JSON form lets a team be a tool. */
export function inputSchema(plan: TeamPlan): Schema<Input> {
  const json = () => ({
    type: "object",
    properties: Object.fromEntries(
      plan.parameters.map(({ name, description }) => [name, { type: "string", description }]),
    ),
    required: plan.parameters
      .filter(({ name, required }) => required && !Object.hasOwn(plan.baseInput, name))
      .map(({ name }) => name),
  });
  const standard = {
    version: 1,
    vendor: "troupe",
    validate: (given: unknown) => resolveInput(plan, given),
    jsonSchema: { input: json, output: json },
  } as const;
  return { "~standard": standard };
}
