import { checkOptions, type OptionRules, TroupeError } from "#core";
import type { Host, LeafStep } from "../read/index.ts";
import { open } from "../../../host/open.ts";
import type { CompositionRecorder, ParallelCompleted } from "./recorder.ts";

/** A `prompt`, `agent` or `tool` step, as it was written. */
export type CompositionStep = LeafStep;

export interface RunCompositionOptions {
  /** Makes one attempt at a leaf. `input` is its `input` or `args`, with references resolved. It gives JSON, or throws. */
  execute(
    step: CompositionStep,
    input: unknown,
    attempt: { attempt: number; key: string; signal: AbortSignal },
  ): unknown;
  recorder?: CompositionRecorder;
  signal?: AbortSignal;
}

const OPTIONS: OptionRules<RunCompositionOptions> = { execute: "any", recorder: "object", signal: "object" };

/** Each event's hook, and the order of its fields for a hook that takes them one by one. */
const HOOKS = new Map([
  ["composition.step.started", { name: "StepStarted", fields: ["step_id", "kind", "input"] }],
  [
    "composition.step.completed",
    { name: "StepCompleted", fields: ["step_id", "kind", "input", "output", "attempt", "error"] },
  ],
  ["composition.branch.evaluated", { name: "Branch", fields: ["step_id", "taken"] }],
  ["composition.parallel.completed", { name: "Parallel", fields: ["step_id", "branches"] }],
]);

function hookOf(recorder: object, name: string): ((...args: unknown[]) => unknown) | undefined {
  const spellings = [`record${name}`, `Record${name}`, `on${name}`, name.replace(/^./, (first) => first.toLowerCase())];
  const found: unknown = spellings
    .map((each): unknown => Reflect.get(recorder, each))
    .find((hook) => typeof hook === "function");
  return found as ReturnType<typeof hookOf>;
}

function observerFor(recorder: CompositionRecorder): Host["observe"] {
  const heard = new Set<string>();
  const outputs = new Map<unknown, unknown>();
  return (event, payload) => {
    if (event === "composition.step.completed" || event === "composition.parallel.completed") {
      outputs.set(payload.step_id, payload.output);
    }
    const { name = "", fields = [] } = HOOKS.get(event) ?? {};
    const hook = name && hookOf(recorder, name);
    // A handler that has waited starts again from its top.
    const eventKey = `${event} ${String(payload.step_id)}`;
    if (!hook || heard.has(eventKey)) return undefined;
    heard.add(eventKey);

    const { step_id, branches } = payload as Partial<ParallelCompleted>;
    const whole = branches
      ? { step_id, branches: branches.map((child) => ({ ...child, output: outputs.get(child.id) })) }
      : payload;
    const told: Record<string, unknown> = structuredClone(whole);
    return hook.apply(recorder, hook.length > 1 ? fields.map((field) => told[field]) : [told]);
  };
}

/** Runs a composition in memory, and gives its output. It needs no pack, model or server. */
export async function runComposition(
  composition: unknown,
  input: unknown,
  options: RunCompositionOptions,
): Promise<unknown> {
  checkOptions("runComposition()", options, OPTIONS);
  if (typeof options.execute !== "function") {
    throw new TroupeError("INVALID_ARGUMENT", "runComposition needs { execute(step, input) }.");
  }
  const { recorder, signal } = options;
  const { asJson, compileAlone } = await import("../read/index.ts");
  const thrown = new Map<string, unknown>();
  const workflow = compileAlone(composition, {
    observe: recorder && observerFor(recorder),
    perform: (step, resolved, ctx, attempt) =>
      ctx.step("execute", async (info) => {
        signal?.throwIfAborted();
        try {
          const result = await options.execute(structuredClone(step), resolved, { ...attempt, signal: info.signal });
          thrown.delete(step.id);
          return asJson(result, "Its result");
        } catch (error) {
          thrown.set(step.id, error);
          throw error;
        }
      }),
  });

  signal?.throwIfAborted();
  const troupe = await open({ data: ":memory:", logLevel: "error" });
  const ended = new AbortController();
  try {
    const run = await troupe.start(workflow, asJson(input, "The input") as never);
    const aborted = new Promise<undefined>((resolve) => {
      if (signal?.aborted) resolve(undefined);
      signal?.addEventListener("abort", () => resolve(undefined), { signal: ended.signal });
    });
    const { output, error } = (await Promise.race([run.result(), aborted])) ?? {};
    signal?.throwIfAborted();
    if (error) throw new TroupeError(error.code, error.message, { cause: [...thrown.values()][0] });
    return output;
  } finally {
    ended.abort();
    await troupe.close({ graceMs: 0 });
  }
}
