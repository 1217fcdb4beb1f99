import { fileURLToPath } from "node:url";
import { invalid } from "#actors/common";
import { isDefinition, isPlain, type Workflow } from "#core";
import { type Document, documentOf, isMapping, parseDocuments, Problems, readDocuments } from "#formats/common";
import { compileDocuments, type Host, type LoadOptions } from "#host";
import type { TeamLoadOptions } from "../extension.ts";

/** A file's path or URL, YAML text, a document or only its `spec`; a list of these; or what `load` gave. */
export type TeamSource = string | object | readonly (string | object)[];

/** Documents or their `spec`s: as a list, or by name. A path or YAML text does too. */
export type AgentSources = TeamSource | ReadonlyMap<string, object>;

/** Makes a whole document of a part of one. */
function completed(value: unknown, kind: string, name: string): unknown {
  if (!isMapping(value)) return value;
  if ("spec" in value) return { kind, metadata: { name: value.name ?? name }, ...value };
  if ("kind" in value) return value;
  const { name: own = name, ...spec } = value;
  return { kind: kind === "ArkTeam" && "steps" in spec ? "ArkFlow" : kind, metadata: { name: own }, spec };
}

async function documentsOf(named: [string, unknown][], kind: string, problems: Problems): Promise<Document[]> {
  const documents: Document[] = [];
  for (const [name, given] of named) {
    const source = given instanceof URL ? fileURLToPath(given) : given;
    if (typeof source !== "string")
      documents.push(documentOf(JSON.parse(JSON.stringify(completed(source, kind, name) ?? null)), name));
    else if (/\n|^\s*\{/.test(source)) documents.push(...parseDocuments(source, name, problems));
    else documents.push(...(await readDocuments(source, problems)));
  }
  return documents;
}

const listed = (sources: unknown, name: string): [string, unknown][] =>
  [sources].flat().map((source) => [name, source]);

function agentsByName(agents: AgentSources): [string, unknown][] {
  if (agents instanceof Map) return [...(agents as ReadonlyMap<string, object>)];
  return isPlain(agents) && !("metadata" in agents) ? Object.entries(agents) : listed(agents, "agent");
}

export async function teamFrom(
  host: Host,
  team: TeamSource,
  agents: AgentSources | undefined,
  options: LoadOptions & TeamLoadOptions,
): Promise<Workflow> {
  if (isDefinition(team) && team.kind === "workflow") {
    if (agents === undefined) return team;
    throw invalid("A team that is loaded has its agents already. Give load their files too.");
  }
  const problems = new Problems();
  const documents = [
    ...(await documentsOf(listed(team, "team"), "ArkTeam", problems)),
    ...(await documentsOf(agentsByName(agents ?? []), "ArkAgent", problems)),
  ];
  const [workflow] = await compileDocuments(host, documents, { file: "team", format: "teams", options, problems });
  return workflow as Workflow;
}
