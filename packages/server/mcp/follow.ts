import type { ServerContext } from "@modelcontextprotocol/server";
import type { Run, RunEvent, RunResult } from "#troupe";
import { hasEnded } from "#troupe/internal";

/** Clients give a request up after a minute with no progress. */
const HEARTBEAT_MS = 10_000;
/** A model's tokens come far faster than anyone reads progress. */
const LIVE_EVERY_MS = 1000;

const CHANGES_STATUS = /^(question\.|run\.(done|failed|cancelled))/;

/** Only names are told. The data of steps is not the client's business. */
function describe({ type, executor, step, name }: RunEvent): string | undefined {
  const subject = [executor, step].filter(Boolean).join("/");
  if (type === "run.started") return "Started";
  if (type === "run.paused") return "Paused";
  if (type === "live" || type === "custom") return `${subject}: ${name}`;
  if (type === "question.asked") return `${subject}: waits for an answer`;
  if (type === "signal.awaited" || type === "sleep.started") return `${subject}: waits`;
  return /^(executor|step)\./.test(type) ? `${subject}: ${type.split(".")[1]}` : undefined;
}

/** Tells a request of its run's events, if it asked for progress. A run's length is unknown, so there is no total. */
function progressFor({ mcpReq }: ServerContext): { tell: (event: RunEvent) => void; stop: () => void } | undefined {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let [progress, message, liveAt] = [0, "Working", -Infinity];
  function send(): void {
    heartbeat.refresh();
    const params = { progressToken, progress: ++progress, message };
    // It fails only if the client has gone, which the request's signal tells.
    mcpReq.notify({ method: "notifications/progress", params }).catch(() => undefined);
  }
  const heartbeat = setTimeout(send, HEARTBEAT_MS).unref();
  return {
    tell(event) {
      const words = describe(event);
      if (words === undefined || (event.type === "live" && event.at - liveAt < LIVE_EVERY_MS)) return;
      if (event.type === "live") liveAt = event.at;
      message = words;
      send();
    },
    stop: () => clearTimeout(heartbeat),
  };
}

export interface FollowOptions {
  /** Whether to stop before the run's end. It is asked at first, and whenever the questions change. */
  until: (status: RunResult) => boolean | Promise<boolean>;
  /** The run has just been started, so all its events are news. */
  isNew?: boolean;
  /** Ends the wait, as the end of the request does. */
  signal?: AbortSignal;
  onEvent?: (event: RunEvent) => Promise<void>;
}

/** Waits on a run for a request, and gives its latest status. */
export async function follow(run: Run, ctx: ServerContext, options: FollowOptions): Promise<RunResult> {
  const { until, isNew, onEvent } = options;
  const signal = options.signal ? AbortSignal.any([options.signal, ctx.mcpReq.signal]) : ctx.mcpReq.signal;
  const isOver = async (status: RunResult) => hasEnded(status.status) || (await until(status));
  let status = await run.status();
  if (await isOver(status)) return status;
  const progress = progressFor(ctx);
  try {
    for await (const event of run.events({ from: isNew ? 1 : status.seq + 1, signal })) {
      progress?.tell(event);
      await onEvent?.(event);
      if (event.seq <= status.seq || !CHANGES_STATUS.test(event.type)) continue;
      status = await run.status();
      if (await isOver(status)) return status;
    }
    return await run.status();
  } finally {
    progress?.stop();
  }
}
