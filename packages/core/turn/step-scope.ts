import { AsyncLocalStorage } from "node:async_hooks";
import type { Charges } from "../run/entries.ts";
import type { Turn } from "./turn.ts";

/** One attempt of a step's function. */
export interface StepScope {
  turn: Turn;
  name: string;
  key: string;
  charges?: Charges;
  /** Counts the steps made inside it, by name. */
  nested?: Map<string, number>;
}

/** Tells a step's function apart from the handler, which may be running beside it. */
export const stepScopes = new AsyncLocalStorage<StepScope | undefined>();

export const currentStep = (): StepScope | undefined => stepScopes.getStore();

/** Calls into the kernel from a step, without the kernel's later work seeming to be part of that step. */
export const outsideSteps = <T>(work: () => T): T => (currentStep() ? stepScopes.run(undefined, work) : work());
