import { type Fault, toFault } from "./faults.ts";
import { type Attachment, attachmentsOf, mapAttachments, mediaTypeOf, startOfQuestion } from "./files.ts";
import type { ChatMessage } from "./messages.ts";
import { withoutProviderData } from "./provider-data.ts";
import { askingFor } from "./providers/output.ts";
import type { IgnoredSetting, Prompt } from "./request.ts";

/** A model that is newer than any table of rules says itself what it does not take. */

const UNSUPPORTED =
  /unsupported|not (be )?(supported|permitted|allowed|enabled)|(not|n't) support|deprecated|unrecognized|unknown (name|field|param)|unavailable|is mandatory|only works in|may only be set|cannot both be|only \S+ is allowed/i;
const STALE_REASONING = /signature|thinking.{0,2} block|encrypted.content|type 'reasoning'|'reasoning' item/i;
const OUTPUT_FORMAT = /response_format|json_schema|text\.format|output_config\.format/;

/** The settings that a call can do without, by the names that providers have for them. */
const SETTINGS = {
  temperature: /temperature/i,
  topP: /top_?p/i,
  seed: /\b(random_)?seed\b/i,
  frequencyPenalty: /frequency_?penalty|penalty is/i,
  presencePenalty: /presence_?penalty|penalty is/i,
  stop: /['"`]stop['"`]|stop_?sequences|: stop\b/i,
  reasoning: /reasoning|thinking|effort/i,
} satisfies { [Name in keyof Prompt]?: RegExp };

/** Anthropic's thinking was once kept with a call, as Gemini's signature on Chat Completions still is. */
function withoutReasoning(message: ChatMessage): ChatMessage {
  const bare = withoutProviderData(message);
  if (bare.role !== "assistant" || !bare.toolCalls) return bare;
  return { ...bare, toolCalls: bare.toolCalls.map(({ extra, ...call }) => call) };
}

const hasReasoning = (message: ChatMessage) =>
  message.role === "assistant" && Boolean(message.providerData ?? message.toolCalls?.some(({ extra }) => extra));

/** A prompt that gives up what its model refuses. Each refusal takes something away, so the tries come to an end. */
export class AdaptivePrompt {
  readonly ignored: IgnoredSetting[] = [];
  lostReasoning = false;

  constructor(private prompt: Prompt) {}

  async send<T>(ask: (prompt: Prompt) => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await ask(this.prompt);
      } catch (thrown) {
        const fault = toFault(thrown);
        const isRefusal = fault.code === "MODEL_REJECTED" && [400, 415, 422].includes(fault.details.status ?? 400);
        if (!isRefusal && fault.code !== "INVALID_INPUT") throw fault;
        const changes =
          (isRefusal && (this.#lessReasoning(fault) ?? this.#lessSettings(fault))) || this.#lessFiles(fault);
        if (!changes) throw fault;
        this.prompt = { ...this.prompt, ...changes };
      }
    }
  }

  #ignore(setting: string, { message }: Fault): void {
    this.ignored.push({ setting, reason: `The model ${message}` });
  }

  /** Such as reasoning that was encrypted for another account. */
  #lessReasoning({ message }: Fault): Partial<Prompt> | undefined {
    if (!STALE_REASONING.test(message) || !this.prompt.messages.some(hasReasoning)) return undefined;
    this.lostReasoning = true;
    return { messages: this.prompt.messages.map(withoutReasoning) };
  }

  #lessSettings(fault: Fault): Partial<Prompt> | undefined {
    const { prompt } = this;
    if (!UNSUPPORTED.test(fault.message)) return undefined;
    if (prompt.output && OUTPUT_FORMAT.test(fault.message))
      return { output: undefined, messages: askingFor(prompt.output, prompt.messages) };
    if (
      /tool_?choice|forced tool/i.test(fault.message) &&
      ![undefined, "auto", "none"].includes(prompt.toolChoice as string)
    ) {
      this.#ignore("toolChoice", fault);
      return { toolChoice: "auto" };
    }
    const names = Object.keys(SETTINGS) as (keyof typeof SETTINGS)[];
    const refused = names.find((name) => prompt[name] !== undefined && SETTINGS[name].test(fault.message));
    if (!refused) return undefined;
    this.#ignore(refused, fault);
    // A model that always reasons would do more of it by default.
    return refused === "reasoning" && prompt.reasoning === "none" ? { reasoning: "low" } : { [refused]: undefined };
  }

  /**
   * A file in the question is the caller's to mend. One that a tool gave, or that another model has answered, would
   * fail every later call, so the model is told of it in words.
   */
  #lessFiles(fault: Fault): Partial<Prompt> | undefined {
    const { messages } = this.prompt;
    const start = startOfQuestion(messages);
    const isOptional = (message: ChatMessage, index: number) => message.role === "tool" || index < start;
    const isNamed = (part: Attachment) => fault.message.includes(mediaTypeOf(part));
    const namesOne = messages.flatMap(attachmentsOf).some(isNamed);
    const mayBeAboutFiles = /image|audio|pdf|document|file|vision|media|modal|content|message/i.test(fault.message);
    const isRefused = (part: Attachment) => (namesOne ? isNamed(part) : mayBeAboutFiles);
    if (!messages.filter(isOptional).flatMap(attachmentsOf).some(isRefused)) return undefined;

    this.#ignore("file", fault);
    const inWords = (part: Attachment) => ({
      type: "text" as const,
      text: `Error: a file of type ${mediaTypeOf(part)} was left out here, since this model cannot take it.`,
    });
    return {
      messages: messages.map((message, index) =>
        isOptional(message, index)
          ? mapAttachments(message, (part) => (isRefused(part) ? inWords(part) : part))
          : message,
      ),
    };
  }
}
