import type { ContentPart } from "#models";

/** A message of a transcript. `turn` is the id of the message that was sent, of which this is a part or a result. */
export type ConversationMessage = { id: string; turn: string; at: number } & (
  | {
      role: "user";
      content: string | ContentPart[];
      /** Its turn failed, so no whole reply follows. */
      failed?: true;
    }
  | {
      role: "assistant";
      content: string;
      reasoning?: string;
      /** `args` is text if the model wrote no JSON. */
      toolCalls?: { id: string; name: string; args: unknown }[];
      /** It ends a turn that was stopped, and may be empty. */
      stopped?: true;
    }
  | {
      role: "tool";
      /** The result as the model reads it, and as a value. */
      content: string | ContentPart[];
      result: unknown;
      toolCallId: string;
      name?: string;
      isError?: boolean;
      /** Set if a person refused the call, or gave it these arguments. */
      denied?: true;
      editedArgs?: unknown;
    }
);

/** A tool call that waits for a person. */
export interface Approval {
  toolCallId: string;
  tool: string;
  args: unknown;
  text: string;
  /** Why the last answer was not accepted. */
  problem?: string;
}

export type ConversationEvent = { turn: string } &
  /** It was stopped while it waits behind another. It still starts and ends when its time comes. */
  (
    | { type: "stopping" }
    | { type: "start" }
    /** The deltas since the last `reset` add up to the message's `content` and `reasoning`, before its `message` event. */
    | { type: "text" | "reasoning"; messageId: string; delta: string }
    /** The model's call is being made again, so drop this part of the message. */
    | { type: "reset"; messageId: string; part: "text" | "reasoning" }
    | { type: "message"; message: ConversationMessage }
    | ({ type: "approval" } & Approval)
    | { type: "answer"; toolCallId: string; approved: boolean; args?: unknown; reason?: string }
    /** Any question that is no approval. */
    | { type: "question"; id: string; question: unknown }
    | {
        type: "end";
        status: "done" | "stopped" | "failed";
        output?: unknown;
        error?: { code: string; message: string };
      }
  );
