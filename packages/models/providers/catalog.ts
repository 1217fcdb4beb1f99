import { checkOptions, isObject, type OptionRules, quote, TroupeError } from "#core";
import { Fault } from "../faults.ts";
import type { LanguageModel, Provider } from "../provider.ts";
import { mock } from "./mock.ts";
import type * as OpenAi from "./openai.ts";
import type { Dialect } from "./openai-request.ts";

/** Without `generate`, it changes the built-in provider of its name, or else describes an OpenAI-compatible server. */
export type ProviderSettings = Partial<Provider> | LanguageModels;

/** A provider of the AI SDK, such as `bedrock`. */
interface LanguageModels {
  languageModel(modelId: string): LanguageModel;
}

const ALIASES = new Map([
  ["claude", "anthropic"],
  ["google", "gemini"],
  ["ollama", "local"],
]);

export function providerNamed(given: string, providers: ReadonlyMap<string, unknown>): string {
  const name = given.toLowerCase();
  return providers.has(name) ? name : (ALIASES.get(name) ?? name);
}

/** Its messages never quote the address, which may hold a secret. */
export function addressOf(address: string, what: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    throw new TroupeError("INVALID_ARGUMENT", `${what} must be a URL that begins with http:// or https://.`);
  if (url.username || url.password)
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `${what} cannot hold a user or a password. Give the key as a credential.`,
    );
  return url;
}

let openAi: Promise<typeof OpenAi> | undefined;
/** A provider is loaded by the first call that needs it. Each `import()` would resolve its path again. */
const loadOpenAi = () => (openAi ??= import("./openai.ts"));

const chatCompletions = (dialect: Dialect): Provider => ({
  generate: async (prompt, call) => (await loadOpenAi()).generate(dialect, prompt, call),
  embed: async (texts, call) => (await loadOpenAi()).embed(dialect, texts, call),
});

/** It has no `baseUrl`, so it counts as the cloud. */
const languageModels = (modelFor: LanguageModels["languageModel"]): Provider => ({
  async generate(prompt, call) {
    // The gates would have judged that address, and the model would call its own.
    if (call.baseUrl !== undefined)
      throw new Fault("INVALID_ARGUMENT", "is a model of the AI SDK, which has its own address. Leave out baseUrl");
    return (await import("./ai-sdk/user-model.ts")).generate(modelFor(call.model), prompt, call);
  },
});

/** The AI SDK's names are such as `openai.responses`. */
export const fromLanguageModel = (model: LanguageModel): Provider & { name: string } => ({
  ...languageModels(() => model),
  name: model.provider.replace(/\..*/, ""),
});

/** Its address can be changed by the variable `NAME_BASE_URL`, which is read at each call. */
function hosted(name: string, address: string, provider: Provider): Provider {
  return {
    credential: `${name}_API_KEY`,
    ...provider,
    get baseUrl() {
      return process.env[`${name}_BASE_URL`]?.trim() || address;
    },
  };
}

const compatible = chatCompletions("compatible");

const BUILT_IN: Record<string, Provider> = {
  openai: hosted("OPENAI", "https://api.openai.com/v1", {
    ...chatCompletions("openai"),
    models: ["gpt-", "chatgpt-", "codex-", "o1", "o3", "o4", "ft:", "text-embedding-"],
  }),
  anthropic: hosted("ANTHROPIC", "https://api.anthropic.com", {
    generate: async (prompt, call) => (await import("./anthropic.ts")).generate(prompt, call),
    models: ["claude-"],
  }),
  gemini: hosted("GEMINI", "https://generativelanguage.googleapis.com/v1beta", {
    generate: async (prompt, call) => (await import("./gemini.ts")).generate(prompt, call),
    embed: async (texts, call) => (await import("./gemini.ts")).embed(texts, call),
    models: ["gemini-"],
    credential: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
  }),
  mistral: hosted("MISTRAL", "https://api.mistral.ai/v1", {
    ...chatCompletions("mistral"),
    models: ["mistral-", "ministral-", "magistral-", "codestral-", "devstral-", "pixtral-", "open-mistral-"],
  }),
  nvidia: hosted("NVIDIA", "https://integrate.api.nvidia.com/v1", chatCompletions("nvidia")),
  local: {
    ...compatible,
    baseUrl: "http://localhost:11434",
    generate: ({ metadata, extra, ...prompt }, call) =>
      compatible.generate({ ...prompt, extra: { metadata, ...extra } }, call),
  },
  compatible,
  mock,
};

const PROVIDER_OPTIONS: OptionRules<Provider> = {
  models: "list",
  baseUrl: "string",
  offline: "boolean",
  credential: ["string", "list"],
  apiKey: "string",
  generate: "function",
  embed: "function",
};

function complete(name: string, settings: ProviderSettings): Provider {
  if ((isObject(settings) || typeof settings === "function") && "languageModel" in settings)
    return languageModels((model) => settings.languageModel(model));
  const known = BUILT_IN[name];
  // One with code of its own may also have fields of its own.
  if (isObject(settings) && !settings.generate) checkOptions(`The provider ${quote(name)}`, settings, PROVIDER_OPTIONS);
  if (!isObject(settings) || !(known || settings.generate || settings.baseUrl))
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `The provider ${quote(name)} needs a generate function, or the baseUrl of an OpenAI-compatible server.`,
    );
  if (settings.baseUrl !== undefined) addressOf(settings.baseUrl, `The address of the provider ${quote(name)}`);
  if (settings.generate) return settings as Provider;
  return {
    ...(known ?? compatible),
    ...Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)),
  };
}

/** The user's providers, and then the built-in ones. */
export function providersOf(given: Readonly<Record<string, ProviderSettings>>): Map<string, Provider> {
  const own = Object.entries(given).map(
    ([name, settings]) => [name.toLowerCase(), complete(name.toLowerCase(), settings)] as const,
  );
  const providers = new Map(own);
  for (const [name, provider] of Object.entries(BUILT_IN)) if (!providers.has(name)) providers.set(name, provider);
  return providers;
}
