import { fault, TroupeError } from "../errors.ts";
import { type GraphShape, signatureOf } from "../graph/shape.ts";
import { PACKED_UNDEFINED } from "../values/codec.ts";
import { noCommands } from "./commands.ts";
import type { Entry, Started } from "./entries.ts";
import type { RunState } from "./state.ts";

export function initialState(entry: Entry): RunState {
  if (entry.type !== "started") throw new TroupeError("STORE_CORRUPT", "A run's journal has lost its beginning.");
  const { id, shape, input, params, options, budget, source, breakAt, seed, at }: Started & Entry = entry;
  return {
    id,
    shape,
    signature: signatureOf(shape),
    input,
    params,
    options,
    budget,
    source,
    breakAt,
    ...(entry.tags && { tags: entry.tags }),
    ...(entry.tenant !== undefined && { tenant: entry.tenant }),
    ...(entry.priority && { priority: entry.priority }),
    ...(entry.residentOn !== undefined && { residentOn: entry.residentOn }),
    seeds: [{ fromTask: 0, seed }],
    createdAt: at,
    updatedAt: at,
    entries: 0,
    seq: 0,
    epoch: 0,
    migratedAfterEpoch: 0,
    unmovable: new Map(),
    crashes: 0,
    parkedAt: 0,
    commands: noCommands(),
    signalKeys: new Set(),
    paused: false,
    counts: { scopes: 0, tasks: 0, spared: 0, questions: 0, letters: 0, ready: 0 },
    scopes: new Map(),
    tasks: new Map(),
    deadlines: [],
    questions: new Map(),
    signals: new Map(),
    outputs: [],
    usage: new Map(),
    outbox: new Map(),
    ...(entry.trial && {
      trial: { varied: entry.trial.varied, common: { entries: 1, seq: 1, at } },
      sparesActors: !entry.trial.actors,
      sparesDevices: !entry.trial.devices,
    }),
    ...(shape.keyed && {
      inbox: { pending: new Set(), handled: new Map(), outcomes: new Map(), finished: 0, forgottenUntil: 0 },
    }),
  };
}

/** All that is left of a pruned run: enough to say how it ended, and to keep its id from starting again. */
export function tombstone({ summary, swept, at }: Extract<Entry, { type: "pruned" }>): RunState {
  const { id, workflow: name, createdAt, updatedAt } = summary;
  const graph = { schedule: "eager", maxMessages: 0, inheritsShared: false, start: "" } as const;
  const shape: GraphShape = { name, ...graph, nodes: [], edges: [], joins: [] };
  const values = { input: PACKED_UNDEFINED, params: PACKED_UNDEFINED };
  const status = summary.status === "failed" || summary.status === "cancelled" ? summary.status : "done";
  const error = status === "done" ? undefined : fault("RUN_PRUNED", "Its error has been pruned.");
  return {
    ...initialState({ type: "started", id, seed: "", shape, ...values, at: createdAt }),
    updatedAt,
    ending: { status, error },
    forkedFrom: summary.forkedFrom,
    prunedAt: at,
    pruned: swept ? "swept" : "sweeping",
  };
}
