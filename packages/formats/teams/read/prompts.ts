import { dirname, isAbsolute, join } from "node:path";
import { messageOf } from "#core";
import { readText } from "#formats/common";
import type { Catalog, Resource } from "./catalog.ts";
import type { AgentFields, RoleSpec } from "./shapes.ts";
import type { Site } from "./location.ts";

/** The fields of an `ArkAgent` or an inline role. */
export interface AgentSource {
  name: string;
  namespace: string | undefined;
  spec: AgentFields;
  site: Site;
}

export function inlineAgent({ name, namespace }: Resource<"Team">, role: RoleSpec, site: Site): AgentSource {
  return { name: `${name}-${role.name}`, namespace, spec: role, site };
}

/** Where an agent's prompt comes from, under either spelling. */
export function promptSourceOf({ spec, site }: AgentSource) {
  const later = typeof spec.prompt === "string" ? { inline: spec.prompt, from: undefined } : spec.prompt;
  return {
    ...(spec.systemPromptRef ?? later?.from),
    inline: spec.systemPrompt ?? later?.inline ?? "",
    site: spec.systemPromptRef ? site.at("systemPromptRef") : site.at("prompt", "from"),
  };
}

/** The ConfigMap in which a run carries the prompts that came from files. */
export const PROMPT_FILES = "troupe:prompt-files";

/** By agent and not by path, since files in two folders may use one relative path. */
export const promptFileKey = ({ namespace = "", name }: AgentSource): string => `${namespace}/${name}`;

/** Reads those of all teams, so that a team's stored source is the same whichever were picked. */
export async function readPromptFiles(catalog: Catalog): Promise<void> {
  const roles = catalog
    .all("Team")
    .flatMap((team) => team.spec.roles.map((role, index) => inlineAgent(team, role, team.site.at("roles", index))));
  const prompts: Record<string, string> = {};
  for (const agent of [...roles, ...catalog.all("Agent")]) {
    const { fileRef, site } = promptSourceOf(agent);
    if (!fileRef) continue;
    try {
      const text = await readText(
        isAbsolute(fileRef.path) ? fileRef.path : join(dirname(site.document.file), fileRef.path),
      );
      prompts[promptFileKey(agent)] = text.replaceAll("\r\n", "\n");
    } catch (error) {
      site.at("fileRef", "path").error(`The prompt cannot be read. ${messageOf(error)}`);
    }
  }
  if (Object.keys(prompts).length > 0) catalog.addConfigMap(PROMPT_FILES, prompts);
}
