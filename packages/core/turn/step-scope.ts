import { AsyncLocalStorage } from "node:async_hooks";
import { TroupeError } from "../errors.ts";
import { quote } from "../names.ts";
import type { Charges } from "../run/entries.ts";
import { keepMarks } from "../run/secret-marks.ts";
import type { Packed } from "../values/codec.ts";
import type { Delta } from "../values/delta.ts";
import type { Turn } from "./turn.ts";

/** Users' code at work for one run. */
export interface HandlerScope {
  /** Told of an error that the code has left uncaught, in a timer or a promise that nobody awaits. */
  blame(error: unknown): void;
}

/** One attempt of a step's function. */
export interface StepScope {
  turn: Turn;
  name: string;
  key: string;
  attempt: number;
  charges?: Charges;
  /** Counts only if the step is cut off before its next charge. */
  provisional?: Charges;
  /** The key under which it last asked for a reservation. */
  reservation?: string;
  /** Its last request for one, until that is granted. */
  asking?: { amounts: Charges; granted: Promise<unknown> };
  /** Set once its outcome is recorded. Its function may go on after a timeout. */
  stored?: true;
  secretMarks?: string[];
  request?: Delta;
  args?: Packed;
  /** Counts the steps made inside it, by name. */
  nested?: Map<string, number>;
}

/** Tells whose code is running, and tells a step's function apart from the handler, which may be running beside it. */
export const scopes = new AsyncLocalStorage<HandlerScope | StepScope | undefined>();

export function currentStep(): StepScope | undefined {
  const scope = scopes.getStore();
  return scope && "turn" in scope ? scope : undefined;
}

/** The marks of the run whose step is calling. */
export const secretMarks = (): readonly string[] => currentStep()?.turn.secretMarks ?? [];

/** They are stored with the result of the step that is calling. */
export function addSecretMarks(marks: readonly string[]): void {
  if (marks.length > 0) keepMarks(currentStep(), marks);
}

export const runAsHandler = <T>(scope: HandlerScope, work: () => T): T => scopes.run(scope, work);

/** Calls into the kernel, without the kernel's later work seeming to be the handler's or the step's. */
export const asKernel = <T>(work: () => T): T => (scopes.getStore() ? scopes.run(undefined, work) : work());

/** Gives false if the error is no handler's. */
export function blameRunningHandler(error: unknown): boolean {
  const scope = scopes.getStore();
  if (scope) asKernel(() => ("turn" in scope ? scope.turn : scope).blame(error));
  return scope !== undefined;
}

/** The step of this turn whose function is running, if any. */
export function stepOf(turn: Turn): StepScope | undefined {
  const step = currentStep();
  return step?.turn === turn ? step : undefined;
}

export function refuseInsideStep(turn: Turn, method: string): void {
  const step = stepOf(turn);
  if (!step) return;
  const problem = `ctx.${method} was called inside the step ${quote(step.name)}, which replay would skip. Call it from the handler.`;
  throw new TroupeError("INSIDE_STEP", problem);
}
