import type { OpenQuestion, Run, RunResult } from "#troupe";
import { hasEnded } from "#troupe/internal";
import type { Output } from "../print/output.ts";
import { describeWait, indented } from "../print/runs.ts";
import type { Store } from "../store.ts";
import { ask } from "./ask.ts";
import type { Progress } from "./progress.ts";

interface Interaction {
  run: Run;
  progress: Progress;
  output: Output;
  store: Store;
  signal: AbortSignal;
}

/** Events after which the run may want something else of the person. */
const TURNING_POINT = /^(run\.(paused|done|failed|cancelled)|question\.\w+|signal\.awaited|wait\.timeout)$/;

const isQuestion = (wait: RunResult["waiting"][number]): wait is OpenQuestion => wait.kind === "question";

/**
 * Asks the run's questions one at a time, also while other branches work, until the run ends or is paused.
 * Gives nothing if the person closes the input.
 */
export async function followInteractively({
  run,
  progress,
  output,
  store,
  signal,
}: Interaction): Promise<RunResult | undefined> {
  let wake = (): void => undefined;
  const announced = new Set<string>();
  let asking:
    { id: string; withdraw: AbortController; answered: Promise<"answered" | "withdrawn" | "left"> } | undefined;
  progress.onEvent = ({ type }) => TURNING_POINT.test(type) && wake();
  signal.addEventListener("abort", () => asking?.withdraw.abort());

  for (;;) {
    const changed = new Promise<void>((resolve) => (wake = resolve));
    const result = await run.status();
    if (signal.aborted || hasEnded(result.status) || result.status === "paused") return result;

    const open = result.waiting.filter(isQuestion);
    if (asking && !open.some(({ questionId }) => questionId === asking?.id)) asking.withdraw.abort();
    if (!asking) {
      for (const wait of result.waiting) {
        if (wait.kind !== "signal" || announced.has(wait.name ?? "")) continue;
        announced.add(wait.name ?? "");
        output.note(["Waiting for:", ...indented(describeWait(wait, result, store))].join("\n"));
      }
      const [next] = open;
      if (next) {
        const withdraw = new AbortController();
        const question = result.questions.find(({ id }) => id === next.questionId)?.question;
        asking = { id: next.questionId, withdraw, answered: ask(output, run, { ...next, question }, withdraw.signal) };
      }
    }

    progress.held = asking !== undefined;
    const outcome = await Promise.race([changed, ...(asking ? [asking.answered] : [])]);
    if (outcome === undefined) continue;
    if (outcome === "withdrawn" && !signal.aborted) output.note(`${asking?.id} was answered elsewhere or withdrawn.`);
    [asking, progress.held] = [undefined, false];
    if (outcome === "left") return undefined;
  }
}
