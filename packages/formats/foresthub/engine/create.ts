import { devices } from "#actors/hardware";
import { checkOptions, messageOf, type OptionRules, pickOptions } from "#core";
import { type Host, open, type OpenOptions, thisNode, type Troupe } from "#host";
import { variable } from "../api/variable.ts";
import { EDGE_SETTINGS } from "../extension.ts";
import { splitSecrets } from "../read/secrets.ts";
import { type EdgeSettings, environmentOf, sessions, type Supervisor } from "../run/index.ts";
import { DeploymentFile } from "./deployment-file.ts";
import { type Deployment, type EdgeBuilder, toDeployment } from "./deployment.ts";
import { EdgeEngine } from "./engine.ts";
import { Supervision, type SupervisorTimings } from "./supervision.ts";

/** Those of `open` count only without `troupe`. */
export interface EdgeEngineOptions extends EdgeSettings, SupervisorTimings, OpenOptions {
  /** The node to work on, or what opens it. It is then the caller's to close. Default: one that the engine opens. */
  troupe?: Troupe | (() => Promise<Troupe>);
  builder?: EdgeBuilder;
  /** Default: the backend, if there is one. */
  supervisor?: Supervisor;
  /** Where the supervisor can reach this node. Default: `ENGINE_PUBLIC_ADDRESS`. */
  publicAddress?: string;
  /** Deployed at the start. At a restart with the same documents, what ran last carries on instead. */
  boot?: Deployment | string | object;
  /** Where the deployment is remembered, or `false` for nowhere. Default: `edge` in the data folder. */
  folder?: string | false;
}

const OPTIONS: OptionRules<Omit<EdgeEngineOptions, keyof OpenOptions>> = {
  troupe: ["object", "function"],
  builder: "function",
  supervisor: "object",
  publicAddress: "string",
  boot: "any",
  folder: ["string", "boolean"],
  registerTimeoutMs: "number",
  registerRetryMs: "number",
  heartbeatMs: "number",
  heartbeatTimeoutMs: "number",
  ...EDGE_SETTINGS,
};

function supervisionFor(options: EdgeEngineOptions, environment = environmentOf(options)) {
  const { supervisor = environment.backend, publicAddress: address = variable("ENGINE_PUBLIC_ADDRESS") } = options;
  return { supervision: supervisor && new Supervision(supervisor, options), self: address ? { address } : {} };
}

/** Tells the supervisor, if there is one, why an engine with these options could not boot. */
export async function reportBootError(options: EdgeEngineOptions, error: unknown): Promise<void> {
  const { supervision, self } = supervisionFor(options);
  await supervision?.reportFailure({ ...self, status: "booterror", error: messageOf(error) });
}

export async function createEdgeEngine(host: Host, options: EdgeEngineOptions = {}): Promise<EdgeEngine> {
  checkOptions("createEdgeEngine()", options, { ...OPTIONS, ...host.openOptions });
  const { troupe: given, builder, boot } = options;
  const environment = environmentOf(options);
  const { supervision, self } = supervisionFor(options, environment);
  let troupe: Troupe | undefined;
  const closed = new AbortController();
  const onClose = async () => {
    closed.abort();
    supervision?.stop();
    if (!given) await troupe?.close();
  };

  try {
    const node = (troupe =
      typeof given === "function"
        ? await given()
        : (given ?? (await open(host, pickOptions(options, host.openOptions)))));
    // So that a deploy need not wait for it.
    if (!environment.llm) void environment.backend?.models(closed.signal);
    const { folder = options.data === ":memory:" ? false : node.service(thisNode).folder } = options;
    const file = new DeploymentFile(folder || undefined, options.name);
    const parts = { troupe: node, environment, file, builder, onClose };
    const engine = await EdgeEngine.start(parts, boot === undefined ? undefined : toDeployment(boot));
    // With nothing more to host, the server may say that a path is unknown.
    if (!given && node.http) await node.host();
    if (supervision) {
      const { lastError } = engine.run ? {} : await engine.status();
      const registration = {
        ...self,
        ...(lastError ? { status: "booterror" as const, error: lastError.message } : { status: "online" as const }),
        loadedDeviceManifest: splitSecrets(node.service(devices).manifest).plain,
        ...(engine.run && { deploymentId: engine.run.id }),
      };
      void supervision.run(registration, node.service(sessions).services.logger);
    }
    return engine;
  } catch (error) {
    await reportBootError(options, error);
    await onClose();
    throw error;
  }
}
