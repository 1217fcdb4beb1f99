import { devices } from "#actors/hardware";
import { checkOptions, messageOf, type OptionRules, pickOptions } from "#core";
import { type Host, open, type OpenOptions, thisNode, type Troupe } from "#host";
import { variable } from "../api/variable.ts";
import { FORESTHUB_SETTINGS } from "../extension.ts";
import { splitSecrets } from "../read/secrets.ts";
import { type ForestHubSettings, environmentOf, sessions, type Supervisor } from "../run/index.ts";
import { DeploymentFile } from "./deployment-file.ts";
import { type Deployment, type DeploymentBuilder, toDeployment } from "./deployment.ts";
import { Engine } from "./engine.ts";
import { Supervision, type SupervisorTimings } from "./supervision.ts";

/** Those of `open` count only without `troupe`. */
export interface EngineOptions extends ForestHubSettings, SupervisorTimings, OpenOptions {
  /** The node to work on, or what opens it. It is then the caller's to close. Default: one that the engine opens. */
  troupe?: Troupe | (() => Promise<Troupe>);
  builder?: DeploymentBuilder;
  /** Default: the backend, if there is one. */
  supervisor?: Supervisor;
  /** Where the supervisor can reach this node. Default: `ENGINE_PUBLIC_ADDRESS`. */
  publicAddress?: string;
  /** Deployed at the start. At a restart with the same documents, what ran last carries on instead. */
  boot?: Deployment | string | object;
  /** Where the deployment is remembered, or `false` for nowhere. Default: `edge` in the data folder. */
  folder?: string | false;
}

const OPTIONS: OptionRules<Omit<EngineOptions, keyof OpenOptions>> = {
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
  ...FORESTHUB_SETTINGS,
};

function supervisionFor(options: EngineOptions, environment = environmentOf(options)) {
  const { supervisor = environment.backend, publicAddress: address = variable("ENGINE_PUBLIC_ADDRESS") } = options;
  return { supervision: supervisor && new Supervision(supervisor, options), self: address ? { address } : {} };
}

/** Tells the supervisor, if there is one, why an engine with these options could not boot. */
export async function reportBootError(options: EngineOptions, error: unknown): Promise<void> {
  const { supervision, self } = supervisionFor(options);
  await supervision?.reportFailure({ ...self, status: "booterror", error: messageOf(error) });
}

export async function createEngine(host: Host, options: EngineOptions = {}): Promise<Engine> {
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
    const engine = await Engine.start(parts, boot === undefined ? undefined : toDeployment(boot));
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
