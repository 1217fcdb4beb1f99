import { useEffect, useState } from "preact/hooks";
import type { RunEvent } from "#server/shapes";
import { request, runPath } from "./client.ts";

/** A model call whose reply is coming in. */
export interface Stream {
  callId: string;
  executor: string;
  model: string;
  text: string;
}

export interface Feed {
  /** The stored events, with only a preview of long data. */
  events: RunEvent[];
  streams: Stream[];
}

/** A run may never end. */
const MOST_EVENTS = 200_000;
const DRAW_MS = 50;
const RETRY_MS = 1000;

/** An EventSource cannot send a token, so the stream is read here. */
async function readEvents(response: Response, receive: (event: RunEvent) => void): Promise<void> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk?.done === false; chunk = await reader?.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data: ")) receive(JSON.parse(line.slice(6)) as RunEvent);
  }
}

function addToken(streams: Map<string, Stream>, { executor = "", data }: RunEvent): void {
  const { callId = executor, model = "", delta, done, restart } = (data ?? {}) as Record<string, unknown>;
  if (typeof callId !== "string" || typeof model !== "string" || typeof delta !== "string") return;
  const before = restart ? "" : (streams.get(callId)?.text ?? "");
  if (done) streams.delete(callId);
  else streams.set(callId, { callId, executor, model, text: before + delta });
}

const isLast = ({ type }: RunEvent) => /^run\.(done|failed|cancelled)$/.test(type);

const visibilityChange = (signal: AbortSignal) =>
  new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal }));

/** Follows a run. A browser allows few connections to one server, so a hidden tab gives its own up. */
export function useEvents(id: string): Feed {
  const [feed, setFeed] = useState<Feed>({ events: [], streams: [] });

  useEffect(() => {
    const gone = new AbortController();
    const streams = new Map<string, Stream>();
    let events: RunEvent[] = [];
    let added: RunEvent[] = [];
    let last: RunEvent | undefined;
    let drawing: number | undefined;

    function draw() {
      if (added.length > 0) [events, added] = [events.concat(added).slice(-MOST_EVENTS), []];
      drawing = undefined;
      setFeed({ events, streams: [...streams.values()] });
    }

    function receive(event: RunEvent) {
      if (event.type !== "live") added.push((last = event));
      else if (event.name === "token") addToken(streams, event);
      // A call that was cut off by a crash or a cancel never says that it is done.
      if (event.type === "run.claimed" || isLast(event)) streams.clear();
      drawing ??= setTimeout(draw, DRAW_MS);
    }

    void (async () => {
      while (!gone.signal.aborted) {
        if (document.hidden) await visibilityChange(gone.signal);
        const connection = new AbortController();
        const signal = AbortSignal.any([gone.signal, connection.signal]);
        void visibilityChange(signal).then(() => connection.abort());
        const headers: HeadersInit = last ? { "last-event-id": String(last.seq) } : {};
        try {
          const response = await request(runPath(id, "events?brief=true"), { headers, signal });
          await readEvents(response, receive);
          // A failed run goes on if someone retries it.
          const mayGoOn = last?.type === "run.failed";
          if (!mayGoOn && (response.status === 204 || (last && isLast(last)))) return;
        } catch {
          // The run's own request says what is wrong.
        } finally {
          connection.abort();
        }
        streams.clear();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    })();
    return () => {
      gone.abort();
      clearTimeout(drawing);
    };
  }, [id]);

  return feed;
}
