export { checkInput, type ForkOptions, type StartOptions } from "./client/creation.ts";
export type { Permit, PermitOptions } from "./client/permits.ts";
export type { OpenQuestion, Question, RunEvent, RunResult } from "./client/results.ts";
export type { EventOptions, Run } from "./client/run.ts";
export { Session } from "./client/session.ts";
export { type CloseOptions, type DeliverOptions, type RunFilter, Troupe } from "./client/troupe.ts";
export type { NodeInfo } from "./cluster/peers.ts";
export type { RuntimeOptions } from "./environment.ts";
