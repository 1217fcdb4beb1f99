import { messageOf, TroupeError } from "#core";
import type { Input } from "./input.ts";
import type { Field, TeamPlan } from "./plan.ts";
import { renderField } from "./prompts.ts";

/** One target of an `ArkEvent`. */
export interface Target {
  /** The trigger's id among its team's. */
  id: string;
  event: string;
  team: TeamPlan;
  input: [key: string, value: Field][];
}

export interface Firing {
  at: number;
  body?: unknown;
  output?: string;
}

/** An input that is just a field which the body lacks is left out, so that it gets its default or is found missing. */
export function inputFor({ event, input }: Target, { at, body, output = "" }: Firing): Input {
  const trigger = {
    name: event,
    firedAt: new Date(at).toISOString().replace(/\.\d+Z$/, "Z"),
    body: body ?? {},
    output,
  };
  try {
    const rendered = input.map(([key, field]) => [key, renderField(field, { trigger })] as const);
    return Object.fromEntries(rendered.filter(([, text]) => text.trim() !== "<no value>"));
  } catch (error) {
    throw new TroupeError("INVALID_INPUT", messageOf(error));
  }
}
