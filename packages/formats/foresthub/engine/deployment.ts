import { dirname, resolve } from "node:path";
import { devices } from "#actors/hardware";
import { checkOptions, type OptionRules, type Workflow } from "#core";
import { describeProblem, isMapping, Problems, readDocument } from "#formats/common";
import { type Host, isModule, type Troupe } from "#host";
import { forestHub } from "../extension.ts";
import { assembleProgram, type Environment, type Program, sessions } from "../run/index.ts";

/** A workflow with what binds it to a machine. Each document is the data itself, or a file's path. */
export interface Deployment {
  /** It may be a boot file, which holds the mapping and the resources too. */
  workflow: string | object;
  mapping?: string | object;
  resources?: string | object;
  /** A boot file may give `resources` under this name. */
  externalResources?: string | object;
  secrets?: string | object;
}

const PARTS: OptionRules<Deployment> = {
  workflow: "any",
  mapping: "any",
  resources: "any",
  externalResources: "any",
  secrets: "any",
};

/**
 * Makes the workflow that an engine runs for a deployment, with no side effect; if it throws, the deploy is refused.
 * `build` is the engine's own builder, for one that only changes the documents first.
 */
export type DeploymentBuilder = (
  deployment: Deployment,
  build: (deployment: Deployment) => Promise<Workflow>,
) => Workflow | Promise<Workflow>;

/** A deployment as data alone, which is how it is remembered. */
export interface Documents {
  workflow: object;
  mapping?: object;
  resources?: object;
  secrets?: object;
  /** Where its workflow's file lay, if it had one. */
  folder?: string;
}

export async function isForestHubFile({ extensions }: Host, file: string): Promise<boolean> {
  const { value } = (isModule(file) ? undefined : await readDocument(file).catch(() => undefined)) ?? {};
  return isMapping(value) && extensions.find((extension) => extension.claims(value)) === forestHub;
}

export function toDeployment(given: Deployment | string | object, parts = PARTS): Deployment {
  if (!isMapping(given) || !("workflow" in given)) return { workflow: given };
  checkOptions("A deployment", given, parts);
  return given as unknown as Deployment;
}

/** Reads each file once, and keeps where everything stands for the messages. */
export async function readDeployment(deployment: Deployment) {
  // Reading needs Zod, which a node that never gets a deployment should not pay for.
  const { partsOf, locationOf } = await import("../read/format.ts");
  const problems = new Problems();
  const { workflow: given, mapping: givenMapping, resources: givenResources, externalResources } = deployment;
  const root = await locationOf(given ?? {}, "workflow", problems);
  const parts = partsOf(root as NonNullable<typeof root>);
  const locations = {
    workflow: parts.workflow,
    mapping: (await locationOf(givenMapping, "mapping", problems)) ?? parts.mapping,
    resources: (await locationOf(givenResources ?? externalResources, "resources", problems)) ?? parts.resources,
    secrets: await locationOf(deployment.secrets, "secrets", problems),
  };
  const values = Object.entries(locations).map(([name, location]) => [name, location?.value]);
  const folder = typeof given === "string" ? resolve(dirname(given)) : (deployment as Documents).folder;
  return { locations, problems, documents: { ...Object.fromEntries(values), folder } as Documents };
}

/** `accepted` marks the deployment that a node carries on with after a restart. */
export type Reading = Awaited<ReturnType<typeof readDeployment>> & { accepted?: boolean };

/** A deployment that came from no file may name only collections inside the folder of documents. */
export async function programFor(
  troupe: Troupe,
  environment: Environment,
  { locations, problems, documents, accepted }: Reading,
): Promise<Program> {
  const { buildProgram } = await import("../read/build.ts");
  const own = troupe.service(devices);
  const program = buildProgram({
    ...locations,
    name: "deployment",
    environment,
    devices: own.makesUp ? undefined : own.manifest,
    documents: { folder: resolve(environment.documentsDir ?? documents.folder ?? "."), confined: !documents.folder },
    toRun: true,
    accepted,
  });
  for (const warning of problems.warnings) troupe.service(sessions).log.warn("%s", describeProblem(warning));
  return program;
}

/** Its version is the deployment's id, so that no other node takes its run. */
export async function workflowFor(
  troupe: Troupe,
  environment: Environment,
  reading: Reading,
  id: string,
  builder?: DeploymentBuilder,
) {
  const assemble = async (read: Reading) => assembleProgram(await programFor(troupe, environment, read), id);
  if (!builder) return assemble(reading);
  // A builder may hand back the documents as it got them, with their folder.
  const parts: OptionRules<Deployment & Pick<Documents, "folder">> = { ...PARTS, folder: "string" };
  return builder(structuredClone(reading.documents), async (changed) =>
    assemble({ ...(await readDeployment(toDeployment(changed, parts))), accepted: reading.accepted }),
  );
}
