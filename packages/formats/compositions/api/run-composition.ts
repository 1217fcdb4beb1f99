import { checkOptions, type OptionRules, TroupeError } from "#core";
import { type Host, open } from "#host";
import { asJson } from "../jobs/index.ts";
import { compileAlone } from "../read/format.ts";
import type { LeafStep } from "../read/shapes.ts";
import { type CompositionRecorder, observerFor } from "./recorder.ts";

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

export async function runComposition(
  host: Host,
  composition: unknown,
  input: unknown,
  options: RunCompositionOptions,
): Promise<unknown> {
  checkOptions("runComposition()", options, OPTIONS);
  if (typeof options.execute !== "function") {
    throw new TroupeError("INVALID_ARGUMENT", "runComposition needs { execute(step, input) }.");
  }
  const { recorder, signal } = options;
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
  const troupe = await open(host, { data: ":memory:", logLevel: "error" });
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
