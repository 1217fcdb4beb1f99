import { cutShort, Fault, reasonOf, stalled } from "./faults.ts";

const MAX_REDIRECTS = 5;
const MAX_REPLY_BYTES = 64 * 2 ** 20;
const HARMLESS_HEADERS = new Set(["accept", "content-type", "anthropic-version"]);

export interface FetchPolicy {
  /** Throws if a gate is closed to this address. */
  admit(url: URL, redirected: boolean): Promise<unknown>;
  /** How long the server may stay silent. */
  stallMs: number;
  signal: AbortSignal;
}

/** Aborts a request whose server keeps it waiting too long for the next thing. */
class StallTimer {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal;

  constructor(
    private readonly policy: FetchPolicy,
    own: AbortSignal | null | undefined,
  ) {
    this.signal = AbortSignal.any([this.#controller.signal, policy.signal, ...(own ? [own] : [])]);
  }

  async waitFor<T>(next: Promise<T>, fault: (reason: string) => Fault): Promise<T> {
    const { stallMs } = this.policy;
    const timer = setTimeout(() => this.#controller.abort(stalled(stallMs)), stallMs);
    try {
      return await next;
    } catch (error) {
      throw this.signal.aborted ? this.signal.reason : fault(reasonOf(error));
    } finally {
      clearTimeout(timer);
    }
  }
}

function watched(response: Response, stallTimer: StallTimer): Response {
  const reader = (response.body as ReadableStream<Uint8Array> | null)?.getReader();
  if (!reader) return response;
  let bytes = 0;
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { value } = await stallTimer.waitFor(reader.read(), cutShort);
      if (!value) return controller.close();
      bytes += value.length;
      if (bytes <= MAX_REPLY_BYTES) return controller.enqueue(value);
      await reader.cancel();
      throw new Fault("MODEL_FAILED", `sent a reply of more than ${MAX_REPLY_BYTES / 2 ** 20} MiB`);
    },
    cancel: (reason) => reader.cancel(reason),
  });
  return new Response(body, response);
}

/** A `fetch` that follows redirects itself, so that each hop passes the gates and no key goes to another origin. */
export function guardedFetch(policy: FetchPolicy): typeof fetch {
  return async (input, init = {}) => {
    if (input instanceof Request) throw new TypeError("A provider's fetch takes a URL, not a Request.");
    const stallTimer = new StallTimer(policy, init.signal);
    let [url, headers] = [new URL(input), new Headers(init.headers)];

    for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
      await policy.admit(url, hop > 0);
      const { origin } = url;
      const response = await stallTimer.waitFor(
        fetch(url, { ...init, headers, redirect: "manual", signal: stallTimer.signal }),
        (reason) => new Fault("MODEL_UNAVAILABLE", `could not be reached at ${origin}: ${reason}`),
      );
      const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
      if (!location) return watched(response, stallTimer);

      await response.body?.cancel();
      url = new URL(location, url);
      if (url.origin !== origin) headers = new Headers([...headers].filter(([name]) => HARMLESS_HEADERS.has(name)));
    }
    throw new Fault("MODEL_FAILED", `was redirected more than ${MAX_REDIRECTS} times`);
  };
}
