import { type Params, quote, TroupeError } from "#core";
import type { ModelConfig } from "./config.ts";
import type { Provider } from "./provider.ts";
import { fromLanguageModel, providerNamed } from "./providers/catalog.ts";
import type { ModelTarget } from "./request.ts";

/** Where a call goes. */
export interface Route {
  name: string;
  provider: Provider;
  model: string;
  /** Nothing told the provider, so it is the node's fallback. */
  guessed: boolean;
}

const textIn = (options: Params, name: string) => (typeof options[name] === "string" ? options[name] : undefined);

/** The provider that answers every call, if any. A node that is told to stay offline stays so. */
function imposed({ provider, providers }: ModelConfig, options: Params): string | undefined {
  const staysOffline = provider !== undefined && providers.get(providerNamed(provider, providers))?.offline;
  return staysOffline ? provider : (textIn(options, "provider") ?? provider);
}

function byName({ providers }: ModelConfig, model: string): string | undefined {
  const name = model.toLowerCase();
  let best: { provider: string; length: number } | undefined;
  for (const [provider, { models = [] }] of providers) {
    for (const start of models) {
      if (name.startsWith(start.toLowerCase()) && start.length > (best?.length ?? -1))
        best = { provider, length: start.length };
    }
  }
  // Ollama's names have a tag, as in `mistral-nemo:12b` and `gpt-oss:20b`, and are not those companies' services.
  const tagged = /^(?!ft:).*:/.test(name) && (best?.provider === "mistral" || best?.provider === "openai");
  return tagged ? undefined : best?.provider;
}

export function routeOf(config: ModelConfig, options: Params, { model, ...target }: ModelTarget): Route {
  if (typeof model !== "object") return routeByName(config, options, { ...target, model });
  return routeByName(config, options, { model: model.modelId, provider: fromLanguageModel(model) });
}

function routeByName(config: ModelConfig, options: Params, target: ModelTarget & { model?: string }): Route {
  const { providers } = config;
  const forced = imposed(config, options);
  const given = (target.model || textIn(options, "model") || config.model || "").trim();
  if (typeof target.provider === "object" && forced === undefined) {
    const { name = "custom" } = target.provider;
    return { name, provider: target.provider, model: given || name, guessed: false };
  }
  const chosen =
    target.provider && typeof target.provider === "string" ? providerNamed(target.provider, providers) : undefined;

  const slash = given.indexOf("/");
  const prefix = slash > 0 ? providerNamed(given.slice(0, slash), providers) : "";
  const prefixed = providers.has(prefix) && (chosen ?? prefix) === prefix;
  const told = forced ?? chosen ?? (prefixed ? prefix : providers.get(given)?.offline ? given : byName(config, given));
  const name = providerNamed(told ?? (target.baseUrl ? "compatible" : config.fallback), providers);

  const provider = providers.get(name);
  if (!provider) {
    const known = [...providers.keys()].join(", ");
    throw new TroupeError(
      "UNKNOWN_MODEL",
      `The model ${quote(given)} has the unknown provider ${quote(name)}. There are: ${known}.`,
    );
  }
  const bare = prefixed ? given.slice(slash + 1) : given;
  if (!bare && !provider.offline) {
    const remedy = "Give one with --model NAME, or model in open(); or work offline with --provider mock.";
    throw new TroupeError("UNKNOWN_MODEL", `The call names no model. ${remedy}`);
  }
  // NVIDIA's names all have a maker in front, and its own models' maker is `nvidia`.
  const model = name === "nvidia" && prefixed && !bare.includes("/") ? `nvidia/${bare}` : bare || name;
  return { name, provider, model, guessed: told === undefined };
}
