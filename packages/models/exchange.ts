import { setTimeout as delay } from "node:timers/promises";
import { type Context, hasKeyShape, quote, rememberSecret, TroupeError } from "#core";
import { backoffMs } from "#io";
import { type ModelConfig, modelConfig } from "./config.ts";
import { credentials } from "./credentials.ts";
import { Fault, shortened, toFault } from "./faults.ts";
import { passGate, type Reach } from "./gates.ts";
import { costOf, type ListPrice, listPriceOf } from "./prices.ts";
import type { ProviderCall } from "./provider.ts";
import { addressOf } from "./providers/catalog.ts";
import { addTokens, addUsage, type ModelTarget, type ModelUsage, NO_USAGE, type TokenCounts } from "./request.ts";
import { type Route, routeOf } from "./route.ts";
import { redacted, secretsOf } from "./secrets.ts";
import { guardedFetch } from "./transport.ts";

export type ModelContext = Pick<
  Context,
  "id" | "runId" | "options" | "step" | "service" | "charge" | "reserve" | "live" | "emit" | "log"
>;

/** An attempt, before anything listens to it. */
export type Attempt = Omit<ProviderCall, "onToken" | "onReasoning">;

const ATTEMPTS = 3;
/** A server that asks for a longer wait fails the call, so that it does not hold a slot for hours. */
const MAX_DELAY_MS = 120_000;
const RETRY = { firstMs: 500, longestMs: MAX_DELAY_MS };
const STALL_MS = { streamed: 120_000, whole: 300_000 };

/** Stops waiting for a provider that ignores its signal. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason as Error);
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
    if (signal.aborted) abort();
  });
}

/** One call to a model, inside its step: the gates, the key, the attempts and the bill. */
export class Exchange {
  readonly config: ModelConfig;
  readonly route: Route;
  /** Aborted when the step is, and when the call has failed or timed out. */
  readonly signal: AbortSignal;
  usage: ModelUsage = NO_USAGE;

  readonly #ended = new AbortController();
  #reach: Reach = "offline";
  #baseUrl: string | undefined;
  #apiKey: string | undefined;
  #listPrice: ListPrice = () => 0;
  #attempts = 0;

  constructor(
    private readonly ctx: ModelContext,
    private readonly step: string,
    private readonly target: ModelTarget,
    private readonly cancelled: AbortSignal,
  ) {
    this.config = ctx.service(modelConfig);
    this.route = routeOf(this.config, ctx.options, target);
    this.signal = AbortSignal.any([cancelled, this.#ended.signal]);
  }

  /** What must not appear in a prompt or an error: this call's key, and the node's others. */
  get secrets(): string[] {
    return secretsOf(this.config, this.#apiKey);
  }

  /** Runs `work` once the gates have been passed and the key is found. What it throws comes out naming the model. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    const { timeoutMs } = this.target;
    const timeOut = () => this.#ended.abort(new Fault("TIMEOUT", `timed out after ${timeoutMs} ms`));
    const timer = timeoutMs === undefined || timeoutMs >= 2 ** 31 ? undefined : setTimeout(timeOut, timeoutMs);
    try {
      if (!this.route.provider.offline) await unlessAborted(this.#admit(), this.signal);
      return await work();
    } catch (thrown) {
      this.cancelled.throwIfAborted();
      const fault = toFault(this.signal.aborted ? this.signal.reason : thrown);
      // Hangs up on a reply that is still coming.
      this.#ended.abort(fault);
      // The run's usage then says that nothing was spent, rather than nothing at all.
      if (this.usage === NO_USAGE) this.ctx.charge({ ...NO_USAGE, totalTokens: 0 });
      throw this.#toError(fault);
    } finally {
      clearTimeout(timer);
    }
  }

  async #admit(): Promise<void> {
    const { provider, model, guessed } = this.route;
    const address = this.target.baseUrl ?? provider.baseUrl;
    const url = address === undefined ? undefined : addressOf(address, "Its address");
    const advice = guessed ? ` Its name tells no provider: if it runs here, call it local/${model}.` : "";
    this.#reach = await passGate(this.config, url, model, advice);
    this.#baseUrl = address;
    this.#apiKey = (await this.#findKey())?.trim();
    rememberSecret(this.#apiKey);
    if (this.#apiKey && /[^ -~]/.test(this.#apiKey))
      throw new Fault("MISSING_CREDENTIAL", "has a key with characters that no key has. Copy it again.");
    if (!this.target.price)
      this.#listPrice = await listPriceOf({ model, provider: this.route.name, reach: this.#reach, address });
  }

  async #findKey(): Promise<string | undefined> {
    const { credential, baseUrl } = this.target;
    if (typeof credential === "function") return credential();
    // A provider's own key goes only to its own address.
    const own = baseUrl === undefined ? this.route.provider : {};
    const { apiKey, credential: usual = [] } = own as Route["provider"];
    if (!credential && apiKey) return apiKey;

    const names = [credential ?? usual].flat();
    for (const name of names) {
      const key = await this.ctx.service(credentials)(name);
      if (key?.trim()) return key;
    }
    if (names.length === 0) return undefined;
    if (names.some(hasKeyShape))
      throw new Fault("MISSING_CREDENTIAL", "has a key as its credential. Give the key's name, or a function");
    const advice = this.#reach === "local" ? " A server that needs no key is the provider local, at --local-url." : "";
    throw new Fault(
      "MISSING_CREDENTIAL",
      `has no key. Set ${names.join(" or ")} on this node, in the environment or the keyring.${advice}`,
    );
  }

  /** Makes attempts until one succeeds, or fails with an error that a retry cannot mend. */
  async retrying<T>(stream: boolean, attempt: (call: Attempt) => Promise<T>): Promise<T> {
    const call = this.#call(stream);
    const once = () => unlessAborted(attempt(call), this.signal);
    for (this.#attempts = 1; ; this.#attempts++) {
      try {
        return await (this.#reach === "local" ? this.config.localQueue.run(this.signal, once) : once());
      } catch (thrown) {
        const fault = toFault(thrown);
        const spreadMs = backoffMs(RETRY, this.#attempts - 1) * (1 - Math.random() / 4);
        const waitMs = Math.ceil(fault.details.retryAfterMs ?? spreadMs);
        const spent = this.#attempts >= (this.target.attempts ?? ATTEMPTS);
        if (!fault.isTransient || spent || waitMs > MAX_DELAY_MS || this.signal.aborted) throw fault;
        this.ctx.log.warn({ step: this.step, code: fault.code, waitMs }, `${this.#describe(fault)} Trying again.`);
        await delay(waitMs, undefined, { signal: this.signal });
      }
    }
  }

  #call(stream: boolean): Attempt {
    const { ctx, config, step, signal } = this;
    const { model } = this.route;
    const stallMs = config.stallMs ?? (stream ? STALL_MS.streamed : STALL_MS.whole);
    const fetch = guardedFetch({
      admit: (url, redirected) => passGate(config, url, model, redirected ? " A redirect led there." : ""),
      stallMs,
      signal,
    });
    const reach = { baseUrl: this.#baseUrl, apiKey: this.#apiKey, fetch };
    return { model, runId: ctx.runId, executor: ctx.id, step, signal, stream, stallMs, ...reach };
  }

  #priced(counts: TokenCounts) {
    const [{ model, name: provider }, tokens] = [this.route, addTokens(counts)];
    const given = costOf(this.target.price, this.config.prices, { model, provider, tokens });
    return {
      ...tokens,
      costUsd: given ?? this.#listPrice(tokens),
      totalTokens: tokens.inputTokens + tokens.outputTokens,
    };
  }

  /** Waits until the run's budgets have room for this much. */
  reserve(likely: TokenCounts): Promise<void> {
    return unlessAborted(this.ctx.reserve(this.#priced(likely)), this.signal);
  }

  /** What a request that is under way has cost at least, which is counted if the step is cancelled before the reply. */
  chargeProvisionally(tokens: TokenCounts | undefined): void {
    this.ctx.charge(tokens ? this.#priced(tokens) : {}, { provisional: true });
  }

  charge(tokens: TokenCounts): void {
    const { totalTokens, ...usage } = this.#priced(tokens);
    this.usage = addUsage(this.usage, usage);
    this.ctx.charge({ ...usage, totalTokens });
  }

  /** Servers quote a key that they refuse. */
  #describe({ message }: Fault): string {
    const words = shortened(redacted(message, this.secrets));
    return `The model ${quote(this.route.model)} (${this.route.name}) ${words}${/[.!?…]$/.test(words) ? "" : "."}`;
  }

  #toError(fault: Fault): TroupeError {
    const { status, retryAfterMs } = fault.details;
    const notes = [
      this.#attempts > 1 && `It was tried ${this.#attempts} times.`,
      retryAfterMs !== undefined &&
        retryAfterMs > MAX_DELAY_MS &&
        `It asks for a wait of ${Math.ceil(retryAfterMs / 1000)} s.`,
      // A model with no address here, such as one of the AI SDK, has a key of its own.
      fault.code === "MODEL_UNAUTHORIZED" &&
        !this.#apiKey &&
        this.#baseUrl !== undefined &&
        "No key was sent: name one as its credential.",
    ];
    const error = new TroupeError(fault.code, [this.#describe(fault), ...notes].filter(Boolean).join(" "));
    const { model, name: provider } = this.route;
    return Object.assign(error, { model, provider }, status && { status }, retryAfterMs && { retryAfterMs });
  }
}
