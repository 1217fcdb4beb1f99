import type { Context } from "#core";
import type { Kept } from "./values.ts";

/** What a flow's executors tell each other through the run's shared state. */

export const OUTCOMES = ["succeeded", "failed", "skipped"] as const;

export type Outcome = (typeof OUTCOMES)[number];

export interface Fault {
  code: string;
  message: string;
}

export interface FlowNodeRecord {
  /** How often the node has run. */
  runs: number;
  /** That of its last run. The result counts each node once, under this. */
  outcome?: Outcome;
  output?: Kept;
  fault?: Fault;
}

export const UNVISITED: FlowNodeRecord = { runs: 0 };

export const readRecord = async (ctx: Context, id: string): Promise<FlowNodeRecord> =>
  (await ctx.shared.get<FlowNodeRecord>(`node ${id}`)) ?? UNVISITED;

export const writeRecord = (ctx: Context, id: string, record: FlowNodeRecord): void =>
  ctx.shared.set(`node ${id}`, record);

/** Writes a node's record, and moves it from one count to another. */
export function countRecord(ctx: Context, id: string, before: FlowNodeRecord, after: FlowNodeRecord): void {
  writeRecord(ctx, id, after);
  if (before.outcome) ctx.shared.add(before.outcome, -1);
  if (after.outcome) ctx.shared.add(after.outcome, 1);
}

export const readInput = (ctx: Context): Promise<Kept | undefined> => ctx.shared.get<Kept>("input");

export function begin(ctx: Context, input: Kept): void {
  ctx.shared.set("input", input);
  for (const outcome of OUTCOMES) ctx.shared.set(outcome, 0);
}

/** The failures that no edge has handled, by node. */
export async function readUnhandled(ctx: Context): Promise<[id: string, Fault][]> {
  const faults = await ctx.shared.get<Record<string, Fault | null>>("unhandled");
  return Object.entries(faults ?? {}).filter((entry): entry is [string, Fault] => entry[1] !== null);
}

export const setUnhandled = (ctx: Context, id: string, fault: Fault | null): void =>
  ctx.shared.merge("unhandled", { [id]: fault });
