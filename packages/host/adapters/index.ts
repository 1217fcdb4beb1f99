export type { Action, Adapter, AdapterContext, AdapterDefinition, Adapters, Field } from "#actors/adapters";
export type { StagedEdit, Verdicts } from "#actors/adapters";
export { adapter, adapterTools } from "#actors/adapters";
export { settleEdits, stagedEdits } from "./edits.ts";
