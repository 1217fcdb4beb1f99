import { type Actor, isObject, type WorkflowBuilder } from "#core";

/** What a step that did not run sends, so that a join after it still hears from every source. */
export interface Skip {
  "~skip": string;
}

export const skip = (reason: string): Skip => ({ "~skip": reason });

export const isSkip = (message: unknown): message is Skip => isObject(message) && "~skip" in message;

/** Gives `target` one message once each source has sent one, a skip included. `arrivals` reads it. */
export function afterAll(builder: WorkflowBuilder<never>, sources: readonly Actor[], target: Actor<never>): void {
  const [only, other] = sources;
  if (only && !other) builder.edge(only, target as Actor<unknown>);
  else builder.join(sources, target as Actor<unknown>);
}

/** What each source sent, in the order that was given to `afterAll`. */
export const arrivals = <T>(message: unknown, { from }: { from: readonly string[] }): T[] =>
  (from.length > 1 ? message : [message]) as T[];
