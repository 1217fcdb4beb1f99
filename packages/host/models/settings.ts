import { invalid } from "#actors/common";
import {
  type Interceptor,
  isPlain,
  listOf,
  numberThat,
  type OptionRules,
  provide,
  type Provision,
  quote,
  recordOf,
  rememberSecret,
} from "#core";
import {
  type CredentialResolver,
  credentials,
  isPrice,
  LocalQueue,
  modelConfig,
  type ModelConfig,
  PRICE_OPTIONS,
  type Prices,
  providerNamed,
  type ProviderSettings,
  providersOf,
  Sanitizer,
  SANITIZER_OPTIONS,
  type SanitizerOptions,
  secretsOf,
  type TokenEvent,
} from "#models";
import type { RunEvent } from "#runtime";

type EventSink = (event: RunEvent & { runId: string }) => unknown;
type TokenSink = (token: TokenEvent) => unknown;

export interface ModelRunOptions {
  /** Answers every call, whatever its model. */
  provider?: string;
  /** For calls that name no model. */
  model?: string;
}

export interface ModelSettings extends ModelRunOptions {
  /** Lets model calls leave this machine. Default: false. */
  allowCloud?: boolean;
  /** Lets model calls go to a server on this machine. Default: true. */
  allowLocal?: boolean;
  /** The server of the provider `local`. Default: Ollama's, `http://localhost:11434`. */
  localUrl?: string;
  /** How many local calls this node makes at once. Default: any number. */
  localConcurrency?: number;
  /** A local call that waits longer than this for its turn fails. */
  localQueueMs?: number;
  /** More providers, or changes to the built-in ones, by name. */
  providers?: Readonly<Record<string, ProviderSettings>>;
  /** In place of the keyring and the environment: a function, or the secrets by name. */
  credentials?: CredentialResolver | Readonly<Record<string, string | undefined>>;
  /** `false` switches every kind off. */
  sanitizer?: SanitizerOptions | boolean;
  prices?: Prices;
  /** Gets each event of the runs that this node coordinates, once it is stored. */
  events?: EventSink | readonly EventSink[];
  /** Gets the text of this node's model calls as it arrives. */
  tokens?: TokenSink | readonly TokenSink[];
  /** Whether providers are asked to stream. Default: true. */
  stream?: boolean;
  /** How long a server may send nothing. Default: two minutes in a stream, and otherwise five. */
  stallMs?: number;
}

export const MODEL_RUN_OPTIONS: OptionRules<ModelRunOptions> = { provider: "string", model: "string" };

/** No more than a timer can wait. */
const AMOUNT = numberThat(
  (value) => Number.isInteger(value) && value >= 1 && value < 2 ** 31,
  "a whole number, at least 1",
);

/** `check` sees to the values that are `any` here. */
export const MODEL_SETTINGS: OptionRules<ModelSettings> = {
  ...MODEL_RUN_OPTIONS,
  allowCloud: "boolean",
  allowLocal: "boolean",
  localUrl: "string",
  localConcurrency: AMOUNT,
  localQueueMs: AMOUNT,
  providers: "object",
  credentials: "any",
  sanitizer: ["boolean", SANITIZER_OPTIONS],
  prices: [recordOf(PRICE_OPTIONS), "function"],
  events: ["function", listOf("function")],
  tokens: ["function", listOf("function")],
  stream: "boolean",
  stallMs: AMOUNT,
};

function check({ prices = {}, credentials: secrets = {} }: ModelSettings): void {
  const isKey = (value: unknown) => value === undefined || typeof value === "string";
  const areKeys = secrets === process.env || (isPlain(secrets) && Object.values(secrets).every(isKey));
  if (typeof secrets !== "function" && !areKeys)
    throw invalid("credentials must be a function of a key's name, or an object of keys by name.");
  for (const [name, price] of Object.entries(prices)) {
    if (!isPrice(price))
      throw invalid(`The price of ${quote(name)} must be { input, output }, in dollars for a million tokens.`);
  }
}

function providersIn({ providers: given = {}, localUrl, provider }: ModelSettings): ModelConfig["providers"] {
  const all = providersOf(localUrl === undefined ? given : { ...given, local: { ...given.local, baseUrl: localUrl } });
  if (provider !== undefined && !all.has(providerNamed(provider, all)))
    throw invalid(`There is no provider ${quote(provider)}. There are: ${[...all.keys()].join(", ")}.`);
  return all;
}

export const eventSinks = ({ events = [] }: ModelSettings): Interceptor[] =>
  [events].flat().map((event) => ({ event }) as Interceptor);

export function configOf(settings: ModelSettings): ModelConfig {
  check(settings);
  const { provider, model, prices, stallMs, localUrl, allowCloud = false, allowLocal = true, stream = true } = settings;
  return {
    ...{ provider, model, prices, stallMs, allowCloud, allowLocal, stream },
    providers: providersIn(settings),
    fallback: localUrl !== undefined && !process.env.OPENAI_BASE_URL ? "local" : "openai",
    sanitizer: new Sanitizer(settings.sanitizer),
    secrets: typeof settings.credentials === "object" ? settings.credentials : {},
    localQueue: new LocalQueue(settings.localConcurrency, settings.localQueueMs),
    tokens: [settings.tokens ?? []].flat(),
  };
}

export const resolverOf = ({ credentials: secrets }: ModelSettings): CredentialResolver | undefined =>
  typeof secrets === "object" ? (name) => (Object.hasOwn(secrets, name) ? secrets[name] : undefined) : secrets;

export function modelServices(settings: ModelSettings): Provision[] {
  const resolver = resolverOf(settings);
  const config = configOf(settings);
  secretsOf(config).forEach(rememberSecret);
  return [provide(modelConfig, config), ...(resolver ? [provide(credentials, resolver)] : [])];
}
