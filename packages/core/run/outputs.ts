import { type Packed } from "../values/codec.ts";
import { messageServedBy } from "./current-message.ts";
import type { Scope } from "./state.ts";
import type { Transition } from "./transition.ts";

export function addOutput(step: Transition, scope: Scope, sender: string, value: Packed): void {
  const { state } = step;
  if (scope.caller) return void scope.outputs.push(value);
  (state.shape.keyed ? messageServedBy(state, sender)?.delivery : state)?.outputs.push(value);
  step.event("output", undefined, { executor: sender, data: value });
}
