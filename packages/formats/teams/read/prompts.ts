import { dirname, isAbsolute, join } from "node:path";
import { messageOf } from "#core";
import { readText } from "#formats/common";
import type { Catalog, Resource } from "./catalog.ts";
import type { AgentFields, RoleSpec } from "./shapes.ts";
import type { Location } from "./location.ts";

/** The fields of an `ArkAgent` or an inline role. */
export interface AgentSource {
  name: string;
  namespace: string | undefined;
  spec: AgentFields;
  location: Location;
}

export function inlineAgent({ name, namespace }: Resource<"Team">, role: RoleSpec, location: Location): AgentSource {
  return { name: `${name}-${role.name}`, namespace, spec: role, location };
}

/** Where an agent's prompt comes from, under either spelling. */
export function promptSourceOf({ spec, location }: AgentSource) {
  const later = typeof spec.prompt === "string" ? { inline: spec.prompt, from: undefined } : spec.prompt;
  return {
    ...(spec.systemPromptRef ?? later?.from),
    inline: spec.systemPrompt ?? later?.inline ?? "",
    location: spec.systemPromptRef ? location.at("systemPromptRef") : location.at("prompt", "from"),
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
    .flatMap((team) => team.spec.roles.map((role, index) => inlineAgent(team, role, team.location.at("roles", index))));
  const prompts: Record<string, string> = {};
  for (const agent of [...roles, ...catalog.all("Agent")]) {
    const { fileRef, location } = promptSourceOf(agent);
    if (!fileRef) continue;
    try {
      const text = await readText(
        isAbsolute(fileRef.path) ? fileRef.path : join(dirname(location.document.file), fileRef.path),
      );
      prompts[promptFileKey(agent)] = text.replaceAll("\r\n", "\n");
    } catch (error) {
      location.at("fileRef", "path").error(`The prompt cannot be read. ${messageOf(error)}`);
    }
  }
  if (Object.keys(prompts).length > 0) catalog.addConfigMap(PROMPT_FILES, prompts);
}
