import { createParser } from "eventsource-parser";
import { cutShort } from "../faults.ts";
import type { ProviderCall } from "../provider.ts";
import { parseEvent } from "./long-numbers.ts";

type Kind = "onToken" | "onReasoning";

/** Joins the tokens that came in one read, since each piece that is handed on costs an event for every listener. */
export class TokenBatch implements Pick<ProviderCall, Kind> {
  #kind: Kind = "onToken";
  #text = "";

  constructor(private readonly call: Pick<ProviderCall, Kind>) {}

  readonly onToken = (delta: string): void => this.#add("onToken", delta);
  readonly onReasoning = (delta: string): void => this.#add("onReasoning", delta);

  #add(kind: Kind, delta: string): void {
    if (!delta) return;
    if (kind !== this.#kind) this.flush();
    this.#kind = kind;
    this.#text += delta;
  }

  flush(): void {
    const text = this.#text;
    this.#text = "";
    if (text) this.call[this.#kind](text);
  }
}

function parsed(data: string): unknown {
  try {
    return parseEvent(data);
  } catch {
    throw cutShort("an event is not JSON");
  }
}

/** Gives `take` each event of a stream until it returns a result, and flushes `tokens` after each read. */
export async function readEvents<Result>(
  response: Response,
  tokens: TokenBatch,
  take: (event: unknown) => Result | undefined,
): Promise<Result | undefined> {
  let result: Result | undefined;
  let isDone = false;
  const parser = createParser({
    onEvent({ data }) {
      isDone ||= data.startsWith("[DONE]");
      if (!isDone) result ??= take(parsed(data));
    },
  });
  const feed = (text: string) => {
    try {
      parser.feed(text);
    } finally {
      tokens.flush();
    }
  };

  const decoder = new TextDecoder();
  for await (const bytes of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    feed(decoder.decode(bytes, { stream: true }));
    if (result !== undefined) return result;
  }
  // Some servers leave out the empty line after their last event.
  feed("\n\n");
  return result;
}
