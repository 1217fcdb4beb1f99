import { hostname } from "node:os";
import { devices } from "#actors/hardware";
import { ComputePool, computePool } from "#compute";
import {
  type Backend,
  checkName,
  checkOptions,
  isComputeThread,
  type Logger,
  provide,
  type Provision,
  type RunState,
  serviceFilter,
  storageKey,
  systemClock,
  TroupeError,
} from "#core";
import { Session } from "#runtime";
import { prepareToRun, readDevicesOption } from "./hardware/node.ts";
import { hardwareServices } from "./hardware/settings.ts";
import type { Host } from "./host.ts";
import { LeaseKeeper } from "./lease/keeper.ts";
import { permissionsFilter, permissionsOption, withoutPermissions } from "./permissions.ts";
import { lazyLogger } from "./logging.ts";
import { eventSinks } from "./models/settings.ts";
import { provideNode } from "./node-service.ts";
import { checkOpenValues, type OpenOptions } from "./open-options.ts";
import { openOnce, reuses } from "./reuse.ts";
import { Metrics } from "./telemetry/metrics.ts";
import { probesOf } from "./telemetry/probes.ts";
import { openTracer } from "./telemetry/tracing.ts";
import { Troupe } from "./troupe.ts";

export const DEFAULT_SLOTS = 1024;
const IN_MEMORY = ":memory:";
const LINGER_MS = 250;

export const serversIn = (nats: string | readonly string[]): string[] =>
  [nats].flat().flatMap((list) => list.split(",").map((url) => url.trim()));

/** A variable rather than an option, so that it reaches every process that a test starts and they all agree. */
function leaseForTests(): number | undefined {
  const given = process.env.TROUPE_TEST_LEASE_MS;
  if (!given) return undefined;
  if (/^[1-9]\d{0,5}$/.test(given)) return Number(given);
  throw new TroupeError("INVALID_ARGUMENT", "TROUPE_TEST_LEASE_MS must be a whole number from 1 to 999999.");
}

async function openBackend(options: OpenOptions, logger: () => Logger) {
  const { data = ".troupe", nats } = options;
  const warn = (message: string) => logger().warn(message);
  if (data === IN_MEMORY) return new (await import("#embedded")).MemoryStore(systemClock).connect();
  if (nats === undefined) return (await import("#embedded")).openEmbedded({ data, warn });
  return (await import("#nats")).openNats({ ...options, servers: serversIn(nats), warn, leaseMs: leaseForTests() });
}

/** Whether the folder holds an embedded store, which `open` would otherwise create. */
export async function hasStore(data: string): Promise<boolean> {
  return (await import("#embedded")).storeExists(data);
}

/** Gives an embedded store's free space back to the disk. No process may have the store open. */
export async function shrinkStore(data: string): Promise<{ before: number; after: number }> {
  checkName("The store's folder", data);
  return (await import("#embedded")).shrinkStore(data);
}

export async function open(host: Host, options: OpenOptions = {}): Promise<Troupe> {
  checkOptions("open()", options, host.openOptions);
  return reuses(options) ? openOnce(options, () => openNode(host, options)) : openNode(host, options);
}

/** For a process that is there for one run or its forks: only they get its permissions. `id` names a run that may exist. */
export async function openForRun(host: Host, options: OpenOptions, id?: string): Promise<Troupe> {
  checkOptions("open()", options, host.openOptions);
  return openNode(host, options, { id });
}

const sessions = new WeakMap<Troupe, Session>();

/** Tells the other nodes that this process is there for one run, so that they leave it no other's tasks if they can. */
export function workOnlyFor(troupe: Troupe, id: string): void {
  const session = sessions.get(troupe);
  if (session) session.env.onlyFor = id;
}

async function openNode(host: Host, options: OpenOptions, forRun?: { id?: string }): Promise<Troupe> {
  // A thread loads a module only for its `cpu` executors. If that is the main script, it must get no further.
  if (isComputeThread()) return new Promise(() => undefined);

  checkOpenValues(options);
  const { name = `${hostname()}-${process.pid}`, slots = DEFAULT_SLOTS, interceptors = [], labels } = options;
  checkName("A node's name", name);
  const logger = lazyLogger(name, options.logLevel, options.logger);
  const pool = new ComputePool(logger, options.compute);
  const { names: announced, manifests } = await readDevicesOption(host, options.devices, logger);
  const own = new Set<string>();
  const adoptPermissions = (state?: RunState) => void (filter && state && own.add(state.seeds.at(-1)?.seed ?? ""));
  const filter = forRun && permissionsOption(options).leave && permissionsFilter(options, own);
  const provisions: Provision[] = [
    provide(serviceFilter, filter),
    provide(computePool, pool),
    provideNode(options.data === IN_MEMORY ? undefined : options.data, () => session),
    ...host.services(options),
    ...hardwareServices(options, { identity: options.name ?? hostname(), announced }),
    ...(options.services ?? []),
  ];
  const { http, triggers = true } = options;
  const tracer = await openTracer(options.tracing, name, logger);
  const metrics = http === undefined ? undefined : new Metrics();
  const server = http === undefined ? undefined : await (await import("./http.ts")).HttpServer.listen(http, logger);
  const store = await openBackend(options, logger).catch(async (error: unknown) => {
    await server?.close(0);
    throw error;
  });
  const backend: Backend = {
    ...store,
    close: async () => void (await Promise.all([store.close(), pool.close(), keeper?.close(), tracer?.close()])),
  };
  const session: Session = new Session({
    backend,
    name,
    isNameless: options.name === undefined,
    slots,
    labels,
    devices: announced,
    interceptors: [tracer ?? [], metrics ?? [], eventSinks(options), interceptors].flat(),
    logger,
    lingerMs: LINGER_MS,
    runOnThread: pool.run,
    provisions,
    outbox: options.outbox,
    startOptions: host.startOptions,
    storableOptions: (given) => host.storable(given),
    prepare: (workflow) => prepareToRun(session, workflow),
    inherit: async (...lineage) => (await import("./adapters/inherited-edits.ts")).inheritEdits(session, ...lineage),
    withoutPermissions,
    onResume: adoptPermissions,
    compile: async (recipe, services) => (await import("./files/compile.ts")).compileRecipe(host, recipe, services),
  });
  const keeper = options.nats === undefined ? undefined : new LeaseKeeper(session, serversIn(options.nats), options);
  const troupe = new Troupe(session, server, triggers);
  if (forRun) sessions.set(troupe, session);
  if (server && metrics)
    for (const route of probesOf(session, metrics, () => server.ready)) troupe.serve({ ...route, allowOrigins: true });
  try {
    await session.noticeUnfinishedRestore();
    if (filter && forRun.id !== undefined)
      adoptPermissions((await session.env.store.load(storageKey(forRun.id))).state);
    for (const manifest of manifests) await troupe.service(devices).add(manifest);
  } catch (error) {
    await troupe.close({ graceMs: 0 });
    throw error;
  }
  return troupe;
}
