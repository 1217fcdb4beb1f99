import { toText } from "#actors/tools";
import {
  type Context,
  copyOf,
  emitAndKeep,
  failedMessages,
  hasCode,
  interruptedError,
  quote,
  TroupeError,
} from "#core";
import { type CallHints, type ChatMessage, type ModelReply, type ModelRequest, replyMessage } from "#models";
import { type History, runLoop } from "../loop.ts";
import { fallbackFor } from "../review.ts";
import type { AgentSpec } from "../spec.ts";
import { resultMessage, type ToolOutcome } from "../tool-turn.ts";
import { entriesOfFailed, PROGRESS_EVENT, type TurnProgress } from "./failed-turns.ts";
import { hasFile, startOfNewest, tokensOf } from "./fit.ts";
import { entriesOf, type Entry, type Memory, storePage, toChatMessage, userEntries } from "./memory.ts";
import { type Limits, Prompter } from "./prompt.ts";

/** Messages that have left the window move to a page once they come to this much. */
const PAGE_TOKENS = 8000;

/** Tells readers of a whole message, which stays in the transcript even if the turn fails. */
const tell = (ctx: Context, entry: Entry) =>
  emitAndKeep(ctx, PROGRESS_EVENT, { turn: entry.turn, entry } satisfies TurnProgress);

/** What one turn adds to the transcript, after the user's message. */
class Turn implements History {
  readonly added: Entry[] = [];
  #replies = 0;

  constructor(
    private readonly ctx: Context,
    private readonly id: string,
    private readonly prompter: Prompter,
    /** Times come with the stored replies, so that a replay gives the same ones. */
    private at: number,
  ) {}

  get past(): ChatMessage[] {
    return this.prompter.recent;
  }

  get #nextId(): string {
    return `${this.id}/${this.#replies + 1}`;
  }

  add(entry: Entry): void {
    this.added.push(entry);
    tell(this.ctx, entry);
  }

  async ask(request: ModelRequest, instructions: number, hints: CallHints): Promise<ModelReply> {
    const transcript = { messageId: this.#nextId, now: () => this.ctx.now() };
    this.ctx.emit(PROGRESS_EVENT, { turn: this.id, writing: transcript.messageId } satisfies TurnProgress);
    const reply = await this.prompter.ask(request, instructions, { ...hints, transcript });
    if (!reply.stopped) return reply;
    this.addReply(reply);
    throw interruptedError(this.ctx.id);
  }

  addReply(reply: ModelReply, shown?: string): void {
    const { reasoning, stopped } = reply;
    this.at = Math.max(this.at, reply.at ?? 0);
    const details = shown === undefined ? { ...(reasoning && { reasoning }), ...(stopped && { stopped }) } : { shown };
    this.add({ ...(replyMessage(reply) as Entry), id: this.#nextId, turn: this.id, at: this.at, ...details });
    this.#replies++;
  }

  addOutcome(outcome: ToolOutcome): void {
    const { result, error, denied, editedArgs } = outcome;
    const start = this.added.findLastIndex(({ role }) => role === "assistant");
    const reply = this.added[start];
    const calls = (reply?.role === "assistant" && reply.toolCalls) || [];
    const placeOf = (id: string | false) => calls.findIndex((call) => call.id === id);
    const message = resultMessage(outcome);
    const isJson = !error && result !== undefined && typeof result !== "string" && !hasFile(message);
    const details = {
      ...(isJson && { isJson }),
      ...(denied && { denied }),
      ...(editedArgs !== undefined && { editedArgs }),
    };
    this.add({ ...message, id: `${reply?.id}/${placeOf(outcome.id) + 1}`, turn: this.id, at: this.at, ...details });
    // Readers hear of each result as it comes, but the model got them in the order of the calls.
    const place = (entry: Entry) => placeOf(entry.role === "tool" && entry.toolCallId);
    this.added.push(...this.added.splice(start + 1).sort((a, b) => place(a) - place(b)));
  }

  /** Ends the turn with what stands in for a reply that a review withheld. */
  addFallback(value: unknown): void {
    const text = toText(value ?? "");
    // Providers refuse an empty reply.
    const said = text.trim() ? { content: text } : { content: "(The reply was withheld.)", shown: "" };
    this.add({ role: "assistant", ...said, id: this.#nextId, turn: this.id, at: this.at });
  }

  /** Ends the turn with a reply, be it empty, and gives its text. */
  stop(): string {
    const last = this.added.at(-1);
    if (last?.role === "assistant" && last.stopped) return last.content;
    this.add({ role: "assistant", content: "", id: this.#nextId, turn: this.id, at: this.at, stopped: true });
    return "";
  }
}

/** Moves the messages that no call will carry again out of the state. */
async function movePage(
  ctx: Context,
  memory: Omit<Memory, "messages"> & { messages: Entry[] },
  window = Infinity,
): Promise<Memory> {
  const { messages, earlier, summary, summarised = 0 } = memory;
  const lastQuestion = messages.findLastIndex(({ role }) => role === "user");
  const outside = Math.min(
    startOfNewest(messages, window, () => 1),
    lastQuestion,
  );
  const count = outside > summarised && tokensOf(messages.slice(0, outside)) >= PAGE_TOKENS ? outside : summarised;
  if (count === 0) return memory;
  try {
    const link = await storePage(ctx, {
      messages: messages.slice(0, count),
      earlier,
      summary,
      gap: lastQuestion - count,
    });
    return { ...memory, messages: messages.slice(count), earlier: link, summarised: 0 };
  } catch (error) {
    // A turn that was stopped can make no step. The next one moves them.
    if (hasCode(error, "INTERRUPTED")) return memory;
    throw error;
  }
}

/** Removes the user's last message and all that follows it, and gives that message. */
function takeLastQuestion(ctx: Context, entries: Entry[]): Entry {
  const [question] = entries.splice(entries.findLastIndex(({ role }) => role === "user"));
  if (question?.role !== "user")
    throw new TroupeError("INVALID_INPUT", `${quote(ctx.runId)} has no message to answer again.`);
  const { failed, unsent, ...asked } = question;
  return asked;
}

/** Answers a message of a conversation, or without `input` its last question anew, and keeps the exchange. */
export async function takeTurn(
  ctx: Context<unknown, Memory>,
  settle: () => { spec: AgentSpec; limits: Limits },
  input: ChatMessage[] | undefined,
): Promise<unknown> {
  const memory = copyOf(ctx.state, "conversation");
  const earlier = [...entriesOf(memory.messages), ...entriesOfFailed(failedMessages(ctx))];
  const id = ctx.messageId ?? ctx.uuid();
  const at = Math.max(ctx.sentAt, earlier.at(-1)?.at ?? 0);
  const asked = input ? userEntries(input, id, at) : [takeLastQuestion(ctx, earlier)];
  if (input) for (const entry of asked) tell(ctx, entry);
  // So that a regeneration which fails is known, though it adds nothing.
  else emitAndKeep(ctx, PROGRESS_EVENT, { turn: id } satisfies TurnProgress);

  // Only now, since a function among the options may throw, and the message must be kept all the same.
  const { spec, limits } = settle();
  const prompter = new Prompter(ctx, limits, earlier.map(toChatMessage), memory);
  const turn = new Turn(ctx, id, prompter, at);
  const { instructions = spec.instructions } = memory;
  let value: unknown;
  try {
    ({ value } = await runLoop(ctx, { cache: true, ...spec, instructions }, input ?? asked.map(toChatMessage), turn));
  } catch (error) {
    if (hasCode(error, "INTERRUPTED")) {
      const text = turn.stop();
      // Half a reply is no value that fits `output`.
      value = spec.output ? undefined : text;
    } else {
      value = fallbackFor(error, spec.review);
      turn.addFallback(value);
    }
  }

  const { summary, summarised, learned } = prompter;
  const messages = [...earlier, ...asked, ...turn.added];
  ctx.state = await movePage(ctx, { ...memory, messages, summary, summarised, learned }, limits.window);
  return value;
}
