import { toolName } from "#actors/tools";
import { quote } from "#core";
import type { AgentPlan, HttpToolPlan, SecretRef } from "../run/index.ts";
import type { Catalog } from "./catalog.ts";
import { checkDistinct } from "./names.ts";
import { type AgentSource, PROMPT_FILES, promptFileKey, promptSourceOf } from "./prompts.ts";
import type { HttpToolSpec } from "./shapes.ts";
import type { Location } from "./location.ts";
import { checkedSchema, fieldOf, isWebAddress } from "./values.ts";

const DEFAULT_MAX_TOKENS = 8000;
const DEFAULT_TIMEOUT_SECONDS = 120;

/** The items of a list under both its spellings, each with its place. */
const placed = <T>(...lists: [readonly T[], Location][]) =>
  lists.flatMap(([items, location]) => items.map((item, index) => ({ item, location: location.at(index) })));

function promptOf(catalog: Catalog, agent: AgentSource): string | SecretRef {
  const { inline, configMapKeyRef, secretKeyRef, fileRef, location: at } = promptSourceOf(agent);
  const consequence = inline ? "the inline prompt is used" : "this agent has no prompt of its own";

  if (secretKeyRef) {
    const wanted = catalog.secret(secretKeyRef, at.at("secretKeyRef"), consequence);
    return { ...wanted, otherwise: inline };
  }
  if (configMapKeyRef) {
    const { name, key } = configMapKeyRef;
    const data = catalog.configMap(name);
    if (data && Object.hasOwn(data, key)) return data[key] ?? "";
    const lack = data
      ? `The ConfigMap ${quote(name)} has no key ${quote(key)}`
      : `There is no ConfigMap ${quote(name)}`;
    at.at("configMapKeyRef").warn(`${lack}, so ${consequence}.`, {
      suggestion: data ? undefined : "Name its file too.",
    });
  }
  return fileRef ? (catalog.configMap(PROMPT_FILES)?.[promptFileKey(agent)] ?? "") : inline;
}

function settingsOf(catalog: Catalog, { spec, location, namespace }: AgentSource) {
  const fragments = new Map<string, { text: string; position?: string | undefined }>();
  let temperature: number | undefined;
  for (const { item, location: at } of placed(
    [spec.settingsRefs, location.at("settingsRefs")],
    [spec.settings, location.at("settings")],
  )) {
    const settings = catalog.need("Settings", item, namespace, at)?.spec;
    const { persona, outputRules } = settings?.promptFragments ?? {};
    if (persona) fragments.set("persona", { text: persona, position: "prepend" });
    if (outputRules) fragments.set("outputRules", { text: outputRules });
    for (const fragment of settings?.fragments ?? []) fragments.set(fragment.name, fragment);
    if (settings?.temperature) temperature = Number(settings.temperature);
  }
  const textsAt = (wanted: string) =>
    [...fragments.values()].filter(({ position = "append" }) => position === wanted).map(({ text }) => text);
  return { before: textsAt("prepend"), after: textsAt("append"), temperature };
}

function serversOf(catalog: Catalog, { spec, location }: AgentSource) {
  const later = Array.isArray(spec.tools) ? [] : (spec.tools?.mcp ?? []);
  const all = placed([spec.mcpServers, location.at("mcpServers")], [later, location.at("tools", "mcp")]);
  checkDistinct(
    all.map(({ item }) => item.name),
    (index) => all[index]?.location.at("name") ?? location,
    "an MCP server",
  );
  const guidance = all.flatMap(({ item }) => {
    const text = (item.guidance ?? item.instructions)?.trimEnd();
    return text ? [`### ${item.name}\n${text}`] : [];
  });
  const servers = all.flatMap(({ item: { name, url, auth }, location: at }) => {
    if (!isWebAddress(url))
      return at.at("url").warn(`This is no http or https URL, so the server ${quote(name)} is left out.`) ?? [];
    const wanted = auth?.type === "none" ? undefined : auth?.tokenSecretRef;
    return [
      { name, url, token: wanted && catalog.secret(wanted, at.at("auth", "tokenSecretRef"), "no token is sent") },
    ];
  });
  return { servers, guidance: guidance.length > 0 ? ["## MCP Tool Guidance", ...guidance] : [] };
}

function httpToolOf(
  { name, description, url, method = "POST", inputSchema }: HttpToolSpec,
  location: Location,
): HttpToolPlan[] {
  if (!url.includes("{{") && !isWebAddress(url))
    location.at("url").warn(`This is no http or https URL, so calls of ${quote(name)} will fail.`);
  const field = fieldOf(url, location.at("url"), {
    label: `"url" of the tool ${quote(name)}`,
    roots: ["input", "pipeline"],
  });
  const input = checkedSchema(inputSchema, location.at("inputSchema"));
  return field ? [{ name, description, url: field, method, input }] : [];
}

function httpToolsOf({ spec: { tools }, location }: AgentSource): HttpToolPlan[] {
  const all = placed(
    Array.isArray(tools) ? [tools, location.at("tools")] : [tools?.webhooks ?? [], location.at("tools", "webhooks")],
  );
  checkDistinct(
    all.map(({ item }) => toolName(item.name)),
    (index) => all[index]?.location.at("name") ?? location,
    "a tool",
  );
  return all.flatMap(({ item, location: at }) => httpToolOf(item, at));
}

function environmentOf(catalog: Catalog, { spec, location }: AgentSource): AgentPlan["environment"] {
  return spec.envFrom.flatMap(({ secretRef, configMapRef }, index) => {
    const name = secretRef ?? configMapRef;
    if (name === undefined) return [];
    const found = secretRef ? catalog.hasSecret(name) && name : catalog.configMap(name);
    if (found) return [found];
    const kind = secretRef ? "Secret" : "ConfigMap";
    if (catalog.isFirstMention(`${kind}/${name}`)) {
      location
        .at("envFrom", index)
        .warn(`There is no ${kind} ${quote(name)}, so only the process's own variables are used.`);
    }
    return [];
  });
}

/** An agent as it stands alone. Its team gives it an id and those to whom it may hand work. */
export function planAgent(catalog: Catalog, agent: AgentSource): AgentPlan {
  const { name, namespace = "", spec } = agent;
  const { before, after, temperature } = settingsOf(catalog, agent);
  const { servers, guidance } = serversOf(catalog, agent);
  const { limits, replicas = 1 } = spec;
  const perReplica = limits?.maxConcurrentTasks ?? limits?.concurrentTasks;
  const daily = limits?.maxDailyTokens ?? limits?.dailyTokens;
  return {
    kind: "agent",
    id: name,
    name,
    model: spec.model || undefined,
    temperature,
    instructions: [...before, promptOf(catalog, agent), ...after, ...guidance],
    maxTokens: limits?.maxTokensPerCall ?? limits?.tokensPerCall ?? DEFAULT_MAX_TOKENS,
    timeoutMs: 1000 * (limits?.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS),
    concurrency: perReplica && perReplica * replicas,
    daily: daily === undefined ? undefined : { name, key: `agent/${namespace}/${name}`, tokens: daily },
    mcpServers: servers,
    httpTools: httpToolsOf(agent),
    delegates: [],
    splitsWork: false,
    environment: environmentOf(catalog, agent),
  };
}
