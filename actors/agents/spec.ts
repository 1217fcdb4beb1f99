import { type AnySchema, type ToolSource } from "#actors/tools";
import type { ChatMessage, ModelReply, ModelRequest, ModelUsage } from "#models";
import type { ReviewOptions } from "./review.ts";
import type { ToolHooks, ToolOutcome } from "./tool-turn.ts";
import type { Validation } from "./validate.ts";

/** What is passed on to each model call. `toolChoice` binds the first call only, unless there is a `stopOn`. */
export type ModelOptions = Omit<ModelRequest, "messages" | "tools" | "output">;

/** Everything that the agent loop can be told. */
export interface AgentSpec extends ModelOptions, ToolHooks {
  instructions?: string;
  tools?: readonly ToolSource[];
  /** The reply must be JSON that fits. A mismatch goes back to the model. */
  output?: AnySchema;
  validate?: Validation<never>;
  review?: ReviewOptions;
  /** The most model calls, judges aside. Default: 20. */
  maxTurns?: number;
  /** Forbids tools on the last turn, so that the model answers with what it has. */
  answerOnLastTurn?: boolean;
  /** Ends the loop after the turn in which one of these tools succeeded, or for whose outcome the function is true. */
  stopOn?: readonly string[] | ((outcome: ToolOutcome) => boolean);
  /** The speaker, for the transcript. */
  name?: string;
  /** The name of each model call's step. Default: `model`. */
  step?: string;
  /** Hears each reply of the model, also on replay. */
  onReply?(reply: ModelReply): void;
}

export interface AgentResult {
  /** The last reply's text; under `review`, its `primary_output`. */
  text: string;
  /** The checked value with `output`; the tool's result with `stoppedBy`; or else the text. */
  value: unknown;
  /** What the loop added to the conversation, without rejected replies and their feedback. */
  added: ChatMessage[];
  /** The given messages, then `added`. */
  messages: ChatMessage[];
  toolCalls: ToolOutcome[];
  stoppedBy?: ToolOutcome;
  turns: number;
  /** Why each rejected reply was rejected. */
  rejections: string[];
  /** Of its own calls and its judges', all of which have been charged to the run. */
  usage: ModelUsage;
  /** The last one. */
  reply: ModelReply;
}
