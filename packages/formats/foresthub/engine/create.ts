import { edgeFolder, type EdgeSettings, environmentOf, sessions, type Supervisor, variable } from "../run/index.ts";
import { devices } from "#actors/hardware";
import { checkOptions, messageOf, type OptionRules, pickOptions } from "#core";
import { splitSecrets } from "../read/index.ts";
import { OPEN_OPTIONS, type OpenOptions } from "../../../host/open-options.ts";
import { open } from "../../../host/open.ts";
import type { Troupe } from "../../../host/troupe.ts";
import { type Deployment, type EdgeBuilder, toDeployment } from "./deployment.ts";
import { EdgeEngine } from "./engine.ts";
import { DeploymentFile } from "./deployment-file.ts";
import { EDGE_SETTINGS } from "../extension.ts";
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

const OPTIONS: OptionRules<EdgeEngineOptions> = {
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
  ...OPEN_OPTIONS,
};

/**
 * Makes an engine for ForestHub workflows, which carries on with the deployment that it remembers. On a node with
 * `http` it serves `/deploy`, `/stop`, `/healthz` and `/status`. It registers with its supervisor in the background.
 * If it cannot boot, it tells the supervisor and throws.
 */
export async function createEdgeEngine(options: EdgeEngineOptions = {}): Promise<EdgeEngine> {
  checkOptions("createEdgeEngine()", options, OPTIONS);
  const { troupe: given, builder, boot, publicAddress: address = variable("ENGINE_PUBLIC_ADDRESS") } = options;
  const environment = environmentOf(options);
  const supervisor = options.supervisor ?? environment.backend;
  const supervision = supervisor && new Supervision(supervisor, options);
  let troupe: Troupe | undefined;
  const closed = new AbortController();
  const onClose = async () => {
    closed.abort();
    supervision?.stop();
    if (!given) await troupe?.close();
  };

  try {
    const node = (troupe =
      typeof given === "function" ? await given() : (given ?? (await open(pickOptions(options, OPEN_OPTIONS)))));
    // So that a deploy need not wait for it.
    if (!environment.llm) void environment.backend?.models(closed.signal);
    const { folder = options.data === ":memory:" ? false : node.service(edgeFolder) } = options;
    const file = new DeploymentFile(folder || undefined, options.name);
    const parts = { troupe: node, environment, file, builder, onClose };
    const engine = await EdgeEngine.start(parts, boot === undefined ? undefined : toDeployment(boot));
    // With nothing more to host, the server may say that a path is unknown.
    if (!given && node.http) await node.host();
    if (supervision) {
      const { lastError } = engine.run ? {} : await engine.status();
      const registration = {
        ...(address && { address }),
        ...(lastError ? { status: "booterror" as const, error: lastError.message } : { status: "online" as const }),
        loadedDeviceManifest: splitSecrets(node.service(devices).manifest).plain,
        ...(engine.run && { deploymentId: engine.run.id }),
      };
      void supervision.run(registration, node.service(sessions).services.logger);
    }
    return engine;
  } catch (error) {
    await supervision?.reportFailure({ ...(address && { address }), status: "booterror", error: messageOf(error) });
    await onClose();
    throw error;
  }
}
