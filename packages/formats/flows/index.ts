export type { FlowEvent, FlowEventKind } from "./api/events.ts";
export { cancelFlow, type FlowResult, type FlowRun, pauseFlow, resumeFlow, runFlow } from "./api/flow-run.ts";
export type { FlowSource, RunFlowOptions } from "./api/options.ts";
