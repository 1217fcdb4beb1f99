import { startFolder } from "./servers/folder.mjs";
import { startNats, startSyncedCluster } from "./servers/nats.mjs";
import { startPostgres } from "./servers/postgres.mjs";

const startSyncedNats = () => startNats("sync_interval: always");
const langgraph = { module: "langgraph", start: startFolder, peer: true };

/** `start` makes an empty store. `module` is a file in systems/, which gets the store and `options`. */
export const systems = {
  "troupe-embedded": { module: "troupe", start: startFolder },
  "troupe-nats": { module: "troupe", start: startNats },
  "troupe-nats-sync": { module: "troupe", start: startSyncedNats },
  "troupe-deployed": { module: "troupe", start: startSyncedCluster },
  "troupe-observed": { module: "troupe", start: startFolder, options: { observed: true } },
  "ai-sdk": { module: "ai-sdk", start: startFolder },
  langgraph,
  "langgraph-full": { ...langgraph, options: { synced: true } },
  "langgraph-delta": { ...langgraph, options: { delta: true } },
  dbos: { module: "dbos", start: startPostgres, peer: true },
  mastra: { module: "mastra", start: startFolder, peer: true, oldestNode: 22 },
  "floor-lmdb": { module: "lmdb", start: startFolder },
  "floor-jetstream": { module: "jetstream", start: startNats },
  "floor-jetstream-request": { module: "jetstream", start: startNats, options: { request: true } },
  "floor-jetstream-sync": { module: "jetstream", start: startSyncedNats },
  "floor-deployed": { module: "jetstream", start: startSyncedCluster, options: { replicas: 3 } },
  "floor-fetch": { module: "fetch", start: startFolder },
};

export const runsHere = (name) => parseInt(process.versions.node) >= (systems[name].oldestNode ?? 0);
