import { type Params, quote, type Services } from "#core";
import { credentials, type ModelConfig, modelConfig, type ModelTarget, type Provider, routeOf } from "#models";
import type { Program } from "../program.ts";
import type { ModelBinding } from "../session/resources.ts";
import { providerOf } from "./llm-client.ts";

const SELF_HOSTED_TIMEOUT_MS = 120_000;

function bindingOf({ resources }: Program, config: ModelConfig, id: string): ModelBinding | undefined {
  const declared = resources.models.get(id);
  if (declared) return declared;
  const { name } = routeOf({ ...config, provider: undefined }, {}, { model: id });
  const provider = resources.providers.find((each) => each.provider === name);
  return provider && { ...provider, model: id };
}

function relayOf({ environment: { llm, backend } }: Program): Provider | undefined {
  if (llm) return providerOf("client", (request, signal) => llm.chat(request, { signal }));
  return backend && providerOf("backend", (request, signal) => backend.generate(request, signal), backend.url);
}

/** A `relayed` model is asked through the injected client or the backend. */
export function targetOf(program: Program, config: ModelConfig, id: string, relayed: boolean): ModelTarget {
  const binding = bindingOf(program, config, id);
  const model = binding?.model ?? id;
  if (relayed) return { model, provider: relayOf(program) };
  const credential = binding?.apiKey ? () => binding.apiKey : undefined;
  if (binding?.via !== "selfhosted") return { model, provider: binding?.provider, credential };
  const baseUrl = `${binding.url.replace(/(\/v1)?\/*$/, "")}/v1`;
  return { model, provider: "compatible", baseUrl, credential, timeoutMs: SELF_HOSTED_TIMEOUT_MS };
}

/** Whether a model is relayed, as one is whose provider has no key on this node; and why nobody serves it, if so. */
export async function reachOf(program: Program, services: Services, options: Params, id: string) {
  const { llm, backend } = program.environment;
  if (llm) return { relayed: true };
  const config = services.get(modelConfig);
  const binding = bindingOf(program, config, id);
  const target = targetOf(program, config, id, false);
  const { provider } = routeOf(config, options, target);
  const keys = [provider.credential ?? []].flat();
  if (provider.offline ?? binding?.via === "selfhosted") return { relayed: false };
  if (binding?.via !== "backend") {
    if (target.credential ?? provider.apiKey ?? keys.length === 0) return { relayed: false };
    for (const name of keys) if (await services.get(credentials)(name)) return { relayed: false };
  }
  if (backend && (binding ?? (await backend.models())?.has(id) ?? true)) return { relayed: true };
  const remedy = binding?.via === "backend" ? "Set FH_BACKEND_URL" : `Set ${keys.join(" or ")}, or declare and map it`;
  return { relayed: false, problem: `No provider here serves the model ${quote(id)}. ${remedy}.` };
}

export async function modelProblems(program: Program, services: Services, options: Params): Promise<string[]> {
  const problems: string[] = [];
  for (const id of program.resources.models.keys()) {
    const { problem } = await reachOf(program, services, options, id);
    if (problem) problems.push(problem);
  }
  return problems;
}
