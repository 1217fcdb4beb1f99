import { invalid } from "#actors/common";
import {
  checkName,
  checkOptions,
  type OptionRules,
  PLACE_OPTIONS,
  placeProblem,
  quote,
  type Trigger,
  type TriggerDefinition,
} from "#core";

/** With `kind`, so that one trigger can be spread into the definition of another. */
const OPTIONS: OptionRules<Trigger> = {
  kind: "string",
  id: "string",
  listen: "function",
  place: PLACE_OPTIONS,
  single: "boolean",
  countTicks: "function",
};

/** Makes a source of events for `workflow(...).trigger(source)`. */
export function trigger<Event>(definition: TriggerDefinition<Event>): Trigger<Event> {
  checkOptions("trigger()", definition, OPTIONS);
  const { id, listen, countTicks, place, single } = definition;
  checkName("A trigger's id", id);
  if (typeof listen !== "function") throw invalid(`The trigger ${quote(id)} needs a listen function.`);
  const problem = placeProblem(place);
  if (problem) throw invalid(`The trigger ${quote(id)}: ${problem}.`);
  return { kind: "trigger", id, listen, countTicks, place, single };
}
