import type { Budget, OptionRules, Params, Workflow } from "#core";
import type { LoadOptions, OpenOptions, Troupe } from "#host";
import type { TokenEvent } from "#models";
import type { FlowDefinition } from "../read/format.ts";
import type { FlowEvent } from "./events.ts";

/** A file's path, its text, its content as data, or what `load` made of it. */
export type FlowSource = string | URL | FlowDefinition | Workflow;

/** A function gives the verdict. With `true` the run waits for `answer`; with `false` the answer is no. */
type Judge<Event> = boolean | ((event: Event) => boolean | Promise<boolean>);

export interface RunFlowOptions extends Omit<OpenOptions, "review">, Pick<LoadOptions, "onWarning"> {
  /** Default: a random UUID. */
  id?: string;
  input?: unknown;
  /** The name of a working memory in the store; or your own Map or object, which is read and written. */
  memory?: string | Map<string, unknown> | Record<string, unknown>;
  workspace?: string;
  /** Who judges a destructive action. Default: false, which refuses it. */
  confirm?: Judge<FlowEvent<"awaiting_confirmation">>;
  /** Allows destructive actions beforehand. */
  yes?: boolean;
  /** Who judges an output that the review holds back. Default: false, which takes the `fail` edge. */
  review?: Judge<FlowEvent<"ai_review_required">>;
  stage?: boolean;
  params?: Params;
  budget?: Budget;
  onEvent?: (event: FlowEvent) => void;
  onToken?: (token: TokenEvent) => void;
  /** Cancels the run. */
  signal?: AbortSignal;
  /** Runs it there, in place of opening a store. */
  troupe?: Troupe;
}

/** Beside those of `open`. */
export const RUN_FLOW_OPTIONS: OptionRules<Omit<RunFlowOptions, Exclude<keyof OpenOptions, "review">>> = {
  id: "string",
  input: "any",
  memory: ["string", "object"],
  confirm: ["boolean", "function"],
  yes: "boolean",
  stage: "boolean",
  params: "object",
  budget: "object",
  onEvent: "function",
  onToken: "function",
  onWarning: "function",
  signal: "object",
  troupe: "object",
  review: ["boolean", "function"],
};
