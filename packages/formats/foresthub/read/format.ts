import { basename, dirname, extname, resolve } from "node:path";
import { type DeviceManifest, manifestProblems } from "#actors/hardware";
import { nameProblem, TroupeError } from "#core";
import {
  type Compiled,
  documentOf,
  type Format,
  isMapping,
  type Problems,
  readDocument,
  type Source,
} from "#formats/common";
import type { LoadOptions as HostOptions } from "#host";
import type { ForestHubLoadOptions } from "../extension.ts";
import { assembleProgram, environmentOf } from "../run/index.ts";
import { buildProgram } from "./build.ts";
import { joinSecrets, splitSecrets } from "./secrets.ts";
import { Location } from "./location.ts";

type LoadOptions = HostOptions & ForestHubLoadOptions;

/** What a run stores beside its documents. It names the files that have its secrets, or `null` if no file has. */
interface Kept {
  name: string;
  folder: string;
  resourcesFile?: string | null;
  secretsFile?: string | null;
}

export async function locationOf(given: unknown, name: string, problems: Problems): Promise<Location | undefined> {
  if (given === undefined || given === null) return undefined;
  return new Location(typeof given === "string" ? await readDocument(given) : documentOf(given, name), problems);
}

const present = (location: Location) => (location.value === undefined ? undefined : location);

/** A boot file and the body of a deploy hold all the documents. Any other file is the workflow alone. */
export function partsOf(root: Location): { workflow: Location; mapping?: Location; resources?: Location } {
  if (!isMapping(root.value) || !Object.hasOwn(root.value, "workflow")) return { workflow: root };
  const resources = present(root.at("resources")) ?? present(root.at("externalResources"));
  return { workflow: root.at("workflow"), mapping: present(root.at("mapping")), resources };
}

async function manifestOf(given: unknown, problems: Problems): Promise<DeviceManifest | undefined> {
  const root = Array.isArray(given) ? undefined : await locationOf(given, "devices", problems);
  const location = root && (partsOf(root).resources ?? root);
  for (const { path, message, warning } of location ? manifestProblems(location.value) : []) {
    if (!warning) location?.at(...path).errorInManifest(message);
  }
  return isMapping(location?.value) ? location.value : undefined;
}

/** A run's stored resources, with the secrets that their file has now. */
async function withSecrets(stored: Location | undefined, { resourcesFile, secretsFile }: Kept, problems: Problems) {
  if (resourcesFile === null || secretsFile === null) {
    throw new TroupeError(
      "FILE_NOT_FOUND",
      "This workflow's secrets came from no file. Load it again, and resume with that.",
    );
  }
  const file = await locationOf(resourcesFile, "resources", problems);
  const secrets = file ? splitSecrets((partsOf(file).resources ?? file).value).secrets : {};
  return {
    resources: await locationOf(stored && joinSecrets(stored.value, secrets), "the stored resources", problems),
    secrets: await locationOf(secretsFile, "secrets", problems),
  };
}

async function compile(source: Source<LoadOptions & { kept?: Kept }>): Promise<Compiled[]> {
  const { options, problems, purpose } = source;
  const [document, second] = source.documents;
  if (second) problems.error(second, [], "A ForestHub file holds one document.");
  const parts = partsOf(new Location(document, problems));
  const mapping = (await locationOf(options.mapping, "mapping", problems)) ?? parts.mapping;
  const { resources, secrets } = options.kept
    ? await withSecrets(parts.resources, options.kept, problems)
    : {
        resources: (await locationOf(options.resources, "resources", problems)) ?? parts.resources,
        secrets: await locationOf(options.secrets, "secrets", problems),
      };

  const { plain, secrets: inline } = splitSecrets(resources?.value);
  const fileOf = (given: string | object) => (typeof given === "string" ? resolve(given) : null);
  const stem = basename(document.file, extname(document.file));
  const kept: Kept = options.kept ?? {
    name: nameProblem(stem) ? "workflow" : stem,
    folder: resolve(dirname(document.file)),
    ...(Object.keys(inline).length > 0 && { resourcesFile: fileOf(options.resources ?? document.file) }),
    ...(options.secrets && { secretsFile: fileOf(options.secrets) }),
  };

  const environment = environmentOf(options.edge);
  const program = buildProgram({
    ...{ name: kept.name, workflow: parts.workflow, mapping, resources, secrets, environment },
    devices: await manifestOf(options.devices, problems),
    documents: { folder: resolve(environment.documentsDir ?? kept.folder), confined: false },
    toRun: purpose !== "check",
    accepted: source.services !== undefined,
  });
  const stored = { workflow: parts.workflow.value, mapping: mapping?.value, resources: plain };
  return [{ workflow: assembleProgram(program), options: { kept }, documents: [stored] }];
}

export const format: Format<LoadOptions> = {
  compile,
  schemas: async () => (await import("./shapes/schemas.ts")).schemas(),
};
