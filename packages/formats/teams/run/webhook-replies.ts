import { setTimeout as sleep } from "node:timers/promises";
import { refusal } from "#actors";
import { hasCode, type TriggerContext, TroupeError } from "#core";
import { STEP_EVENT } from "./record.ts";

/** How a webhook answers a sender who waits for the run. */

interface RunWatch {
  ctx: Pick<TriggerContext, "run" | "signal">;
  runId: string;
  waitMs: number;
  mayBeSkipped: boolean;
}

const LOOK_MS = 20;
/** Nobody is told of a firing that is skipped. It shows in that no run appears. */
const SKIPPED_AFTER_MS = 5000;

async function untilStarted({ ctx, runId, mayBeSkipped }: RunWatch, signal: AbortSignal): Promise<void> {
  const unlessUnknown = (error: unknown) =>
    hasCode(error, "UNKNOWN_RUN") ? undefined : Promise.reject(error as Error);
  for (
    const since = Date.now();
    !signal.aborted && !(await ctx.run(runId).status().catch(unlessUnknown));
    await sleep(LOOK_MS)
  ) {
    if (mayBeSkipped && Date.now() - since > SKIPPED_AFTER_MS) {
      throw new TroupeError("SKIPPED", "No run was started, since the event's last one is still active.");
    }
  }
}

/** The run's step events and tokens, and last its result. Throws `TIMEOUT` or `SKIPPED`. */
async function* follow(watch: RunWatch, left?: AbortSignal): AsyncGenerator<[name: string, data: object]> {
  const { ctx, runId, waitMs } = watch;
  const stop = new AbortController();
  const abort = () => stop.abort();
  const timer = setTimeout(abort, waitMs);
  for (const signal of [ctx.signal, left]) signal?.addEventListener("abort", abort, { signal: stop.signal });
  try {
    await untilStarted(watch, stop.signal);
    for await (const { name, data } of stop.signal.aborted ? [] : ctx.run(runId).events({ signal: stop.signal })) {
      if (name === STEP_EVENT || name === "token") yield [name === "token" ? name : "step", data as object];
      else if (name === "troupe.dropped") yield ["dropped", data as object];
    }
    if (stop.signal.aborted) throw new TroupeError("TIMEOUT", `The run ${runId} has not ended yet, and goes on.`);
    const result = await ctx.run(runId).status();
    const { status, output = "", error, usage } = result;
    const steps = "steps" in result ? result.steps : [];
    yield [
      "done",
      { runId, status, output, steps, usage, ...(error && { error: { code: error.code, message: error.message } }) },
    ];
  } finally {
    clearTimeout(timer);
    abort();
  }
}

export async function awaitRun(watch: RunWatch): Promise<Response> {
  let last: object = {};
  try {
    for await ([, last] of follow(watch));
  } catch (error) {
    if (!(error instanceof TroupeError) || !["TIMEOUT", "SKIPPED"].includes(error.code)) throw error;
    return refusal(error.code === "TIMEOUT" ? 504 : 409, error.code, error.message);
  }
  return Response.json(last, { status: "error" in last ? 500 : 200 });
}

export function streamRun(watch: RunWatch): Response {
  const left = new AbortController();
  const events = follow(watch, left.signal);
  const frame = (name: string, data: object) => Buffer.from(`event: ${name}\ndata: ${JSON.stringify(data)}\n\n`);
  const body = new ReadableStream<Uint8Array>({
    start: (stream) => stream.enqueue(frame("accepted", { runId: watch.runId })),
    async pull(stream) {
      try {
        const next = await events.next();
        if (next.done) stream.close();
        else stream.enqueue(frame(...next.value));
      } catch (error) {
        if (!(error instanceof TroupeError)) throw error;
        stream.enqueue(frame("error", { code: error.code, message: error.message }));
      }
    },
    cancel: () => left.abort(),
  });
  return new Response(body, { headers: { "content-type": "text/event-stream", "cache-control": "no-store" } });
}
