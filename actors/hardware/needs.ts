import { type Definition, type Executor, type Place, TroupeError } from "#core";
import type { Claim } from "./claims.ts";
import { specProblems } from "./specs.ts";

/** A claim that is made before any message comes, on the node that meets `place`. */
export interface Need extends Claim {
  place: Place & { device: string };
}

/** Kept on the function, which copies of an executor share. `Symbol.for` finds it from a second copy of Troupe too. */
const NEED = Symbol.for("troupe.deviceNeed");

export const needing = <F extends object>(need: Need, fn: F): F => Object.assign(fn, { [NEED]: need });

/** A definition's executors: itself, its children's, and those that any of them uses. */
export function executorsOf(definition: Definition, seen = new Set<Definition>()): Executor[] {
  if (seen.has(definition)) return [];
  seen.add(definition);
  const isWorkflow = definition.kind === "workflow";
  const inner = isWorkflow ? [...definition.members.values()] : ((definition.spec.uses ?? []) as Definition[]);
  return [...(isWorkflow ? [] : [definition]), ...inner.flatMap((each) => executorsOf(each, seen))];
}

/** What an executor's `execute` or a trigger's `listen` needs, if anything. */
export const needOf = (fn: object): Need[] => [(fn as { [NEED]?: Need })[NEED] ?? []].flat();

/** Checks what a factory such as `gpioOut()` was given. */
export function toNeed(maker: string, need: Need, ...more: (string | false)[]): Need {
  const problems = [typeof need.owner !== "string" && "id must be text", ...specProblems(need.spec), ...more].filter(
    (problem) => problem !== false,
  );
  if (problems.length > 0) throw new TroupeError("INVALID_ARGUMENT", `${maker}(): ${problems.join("; ")}.`);
  return need;
}
