import { z } from "zod";
import { type Run, type RunEvent as Event, TroupeError } from "#troupe";
import { hasEnded, isObject } from "#troupe/internal";
import { replacer } from "../json.ts";
import { limitOf, wholeNumber } from "../paging.ts";
import { route } from "../route.ts";
import { History, RunEvent } from "../shapes.ts";

const PREVIEW_LENGTH = 160;
const BRIEF_DATA_LENGTH = 256;
/** Keeps proxies from closing a quiet stream. */
const KEEP_ALIVE_MS = 15_000;

const fields = {
  from: wholeNumber(0).default(1).describe("The first `seq` to give."),
  brief: z.stringbool().optional().describe("`true` adds a `preview` to stored events, and leaves out long `data`."),
};

export function shown(event: Event, brief = false): RunEvent {
  const { type, data } = event;
  if (!brief || type === "live" || data === undefined) return event;
  const json = JSON.stringify(data, replacer);
  // The text of a model's reply says more than its first fields.
  const gist = isObject(data) && "text" in data && data.text !== "" ? data.text : data;
  const text = typeof gist === "string" ? gist : json;
  const preview = text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH).toWellFormed()}…` : text;
  return { ...event, data: json.length > BRIEF_DATA_LENGTH ? undefined : data, preview };
}

function streamOf(run: Run, from: number, brief: boolean | undefined): ReadableStream<Uint8Array> {
  const gone = new AbortController();
  const events = run.events({ from, signal: gone.signal });
  let keepAlive: NodeJS.Timeout;
  const stop = () => {
    clearInterval(keepAlive);
    gone.abort();
    events.return().catch(() => undefined);
  };
  return new ReadableStream({
    start(stream) {
      stream.enqueue(Buffer.from("retry: 1000\n\n"));
      const isRead = () => (stream.desiredSize ?? 0) > 0;
      keepAlive = setInterval(() => isRead() && stream.enqueue(Buffer.from(":\n\n")), KEEP_ALIVE_MS).unref();
    },
    async pull(stream) {
      const { value: event } = await events.next().catch((error: unknown) => {
        stop();
        throw error;
      });
      if (gone.signal.aborted) return;
      if (!event) {
        stop();
        return stream.close();
      }
      // A live event is not stored, so a stream cannot resume from it.
      const id = event.type === "live" ? "" : `id: ${event.seq}\n`;
      stream.enqueue(Buffer.from(`${id}data: ${JSON.stringify(shown(event, brief), replacer)}\n\n`));
    },
    cancel: stop,
  });
}

function resumedFrom(headers: Headers): number | undefined {
  const last = headers.get("last-event-id");
  if (!last) return undefined;
  if (/^\d{1,15}$/.test(last)) return Number(last) + 1;
  throw new TroupeError("INVALID_ARGUMENT", "Last-Event-ID must be the `seq` of an event.");
}

export const eventRoutes = [
  route({
    name: "showHistory",
    method: "GET",
    path: "/runs/{id}/history",
    summary: "A run's stored events. `next` is the `from` of the next page",
    query: z.strictObject({ ...fields, limit: limitOf(1000, 10_000) }),
    reply: History,
    async handle({ troupe, id, query: { from, limit, brief } }) {
      const events = await troupe.run(id).history({ from, limit: limit + 1 });
      return { events: events.slice(0, limit).map((event) => shown(event, brief)), next: events[limit]?.seq };
    },
  }),
  route({
    name: "streamEvents",
    method: "GET",
    path: "/runs/{id}/events",
    summary: "Follow a run's events, with live ones in between, until it ends",
    query: z.strictObject(fields),
    stream: true,
    reply: RunEvent,
    async handle({ troupe, id, query, headers }) {
      const run = troupe.run(id);
      const from = resumedFrom(headers) ?? query.from;
      const { status, seq } = await run.status();
      // This is what tells an EventSource not to connect again.
      if (hasEnded(status) && from > seq) return new Response(null, { status: 204 });
      return new Response(streamOf(run, from, query.brief), {
        headers: { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" },
      });
    },
  }),
];
