import { checkOptions, messageOf, pickOptions, quote, TroupeError } from "#core";
import { type Host, open, type OpenOptions, type RunOptions, type Troupe } from "#host";
import { FORESTHUB_SETTINGS } from "../extension.ts";
import { assembleCall, coerce, type ForestHubSettings, environmentOf, type Program, type Value } from "../run/index.ts";
import { type Deployment, programFor, readDeployment, toDeployment } from "./deployment.ts";

/** Runs one function as a run of its own. With `deployment`, it uses what that one holds open. */
export async function callOn(
  troupe: Troupe,
  program: Program,
  name: string,
  given: Record<string, unknown>,
  deployment?: string,
) {
  const called = program.functions.get(name) ?? [...program.functions.values()].find((each) => each.name === name);
  if (!called) throw new TroupeError("INVALID_ARGUMENT", `The workflow has no function ${quote(name)}.`);
  const values = called.arguments.map(({ uid, name: alias, dataType }) => {
    try {
      const key = [uid, alias].find((each) => Object.hasOwn(given, each));
      if (key === undefined) throw new Error("It is missing.");
      return [uid, coerce(given[key], dataType)] as const;
    } catch (cause) {
      throw new TroupeError(
        "INVALID_INPUT",
        `The argument ${quote(uid)} of ${quote(called.name)}: ${messageOf(cause)}`,
        { cause },
      );
    }
  });
  const workflow = assembleCall(program, called, deployment);
  await troupe.host(workflow);
  return (await troupe.start(workflow, Object.fromEntries(values), { options: { deployment } as RunOptions })).output();
}

export async function callFunctionOf(
  host: Host,
  workflow: Deployment | string | object,
  name: string,
  values: Record<string, unknown> = {},
  options: ForestHubSettings & OpenOptions = {},
): Promise<Record<string, Value>> {
  checkOptions("callEdgeFunction()", options, { ...FORESTHUB_SETTINGS, ...host.openOptions });
  const troupe = await open(host, {
    ...(options.nats === undefined && { data: ":memory:" }),
    ...pickOptions(options, host.openOptions),
  });
  try {
    const reading = await readDeployment(toDeployment(workflow));
    return await callOn(troupe, await programFor(troupe, environmentOf(options), reading), name, values);
  } finally {
    await troupe.close();
  }
}
