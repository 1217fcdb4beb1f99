import { checkOptions, type Fields, isPlain } from "#core";
import type { Host } from "../run/steps.ts";

export interface StepStarted {
  step_id: string;
  kind: string;
  input: unknown;
}

export interface StepCompleted extends StepStarted {
  output: unknown;
  /** Counts from 1. */
  attempt: number;
  error: string | null;
}

export interface BranchEvaluated {
  step_id: string;
  /** Empty if the predicate was false and there is no `else`. */
  taken: string;
}

export interface ParallelCompleted {
  step_id: string;
  /** In declared order. */
  branches: { id: string; status: "complete"; output: unknown }[];
}

/** Each hook is awaited. */
export interface CompositionRecorder {
  recordStepStarted?(event: StepStarted): unknown;
  recordStepCompleted?(event: StepCompleted): unknown;
  recordBranch?(event: BranchEvaluated): unknown;
  recordParallel?(event: ParallelCompleted): unknown;
}

/** Each event's hook, and the order of its fields for a hook that takes them one by one. */
const HOOKS = [
  ["composition.step.started", "StepStarted", ["step_id", "kind", "input"]],
  ["composition.step.completed", "StepCompleted", ["step_id", "kind", "input", "output", "attempt", "error"]],
  ["composition.branch.evaluated", "Branch", ["step_id", "taken"]],
  ["composition.parallel.completed", "Parallel", ["step_id", "branches"]],
] as const;

const namesOf = (hook: string) => [
  `record${hook}`,
  `Record${hook}`,
  `on${hook}`,
  hook.replace(/^./, (first) => first.toLowerCase()),
];

/** Brings the forms of a hook that the manual shows into one: by its event, as a function of that event's data. */
function hooksOf(recorder: Fields): Map<string, (data: Fields) => unknown> {
  const rules = Object.fromEntries(
    HOOKS.flatMap(([, hook]) => namesOf(hook).map((name) => [name, "function" as const])),
  );
  // A recorder may keep data beside its hooks, and an instance of a class may have other methods.
  const functions = Object.entries(recorder).filter(([, value]) => typeof value === "function");
  if (isPlain(recorder)) checkOptions("The recorder", Object.fromEntries(functions), rules);
  const hooks = new Map<string, (data: Fields) => unknown>();
  for (const [event, name, fields] of HOOKS) {
    const hook = namesOf(name)
      .map((each) => recorder[each])
      .find((each) => typeof each === "function");
    if (hook)
      hooks.set(event, (data): unknown =>
        hook.apply(recorder, hook.length > 1 ? fields.map((field) => data[field]) : [data]),
      );
  }
  return hooks;
}

export function observerFor(recorder: CompositionRecorder): Host["observe"] {
  const hooks = hooksOf(recorder as Fields);
  const heard = new Set<string>();
  const outputs = new Map<unknown, unknown>();
  return (event, payload) => {
    if (event === "composition.step.completed" || event === "composition.parallel.completed") {
      outputs.set(payload.step_id, payload.output);
    }
    const hook = hooks.get(event);
    // A handler that has waited starts again from its top.
    const eventKey = `${event} ${String(payload.step_id)}`;
    if (!hook || heard.has(eventKey)) return undefined;
    heard.add(eventKey);

    const { step_id, branches } = payload as Partial<ParallelCompleted>;
    const whole = branches
      ? { step_id, branches: branches.map((child) => ({ ...child, output: outputs.get(child.id) })) }
      : payload;
    return hook(structuredClone(whole));
  };
}
