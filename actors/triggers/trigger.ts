import { invalid } from "#actors/common";
import { checkName, limitProblems, quote, type Trigger, type TriggerDefinition } from "#core";

/** Makes a source of events for `workflow(...).trigger(source)`. */
export function trigger<Event>(definition: TriggerDefinition<Event>): Trigger<Event> {
  const { id, listen, countTicks, place, single } = { ...definition };
  checkName("A trigger's id", id);
  if (typeof listen !== "function") throw invalid(`The trigger ${quote(id)} needs a listen function.`);
  if (countTicks !== undefined && typeof countTicks !== "function") {
    throw invalid(`The countTicks of the trigger ${quote(id)} must be a function.`);
  }
  const problem = limitProblems({ place }).find(Boolean);
  if (problem) throw invalid(`The trigger ${quote(id)}: ${problem}.`);
  return { kind: "trigger", id, listen, countTicks, place, single };
}
