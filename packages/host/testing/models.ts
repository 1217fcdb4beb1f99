import { quote, TroupeError } from "#core";
import { type Answer, mock, type Prompt, type Provider, type ProviderCall, textOf } from "#models";

/** A call that a scripted model got, as the sanitizer left it. */
export interface ScriptedCall extends Prompt, Pick<ProviderCall, "model" | "executor" | "step" | "signal"> {
  /** The text of the last message. */
  text: string;
}

/** Text, tool calls, a value to send as JSON, or an error to throw. `undefined` leaves the call to the mock. */
export type ScriptedReply = string | (Answer & { json?: unknown }) | Error | undefined;

type Line = ScriptedReply | ((call: ScriptedCall) => ScriptedReply | Promise<ScriptedReply>);

/** Replies in order; a function for all calls; or one of these for each executor's id or model's name. */
export type Script =
  readonly Line[] | Extract<Line, (call: ScriptedCall) => unknown> | { [speaker: string]: Line | readonly Line[] };

export interface ScriptedModel extends Provider {
  readonly calls: ScriptedCall[];
  /** Spread these into `open` or `simulate`, and it answers every call. */
  readonly settings: { provider: string; providers: Record<string, Provider> };
}

const isList = (script: unknown): script is readonly Line[] => Array.isArray(script);

/** A model for tests, which says what the script tells it to. */
export function scriptedModel(script: Script): ScriptedModel {
  const calls: ScriptedCall[] = [];
  const said = new Map<unknown, number>();

  function lineFor({ executor, model }: ScriptedCall): Line {
    const part = isList(script) || typeof script === "function" ? script : (script[executor] ?? script[model]);
    if (!isList(part)) return part;
    const index = said.get(part) ?? 0;
    said.set(part, index + 1);
    if (index < part.length) return part[index];
    throw new TroupeError("INVALID_ARGUMENT", `The script has no reply ${index + 1} for ${quote(executor)}.`);
  }

  const provider: Provider = {
    ...mock,
    async generate(prompt, { model, executor, step, signal, onToken }) {
      const call = {
        ...prompt,
        model,
        executor,
        step,
        signal,
        text: textOf(prompt.messages.at(-1) ?? { content: "" }),
      };
      calls.push(call);
      const line = lineFor(call);
      const reply = (typeof line === "function" ? await line(call) : line) ?? mock.generate(prompt);
      if (reply instanceof Error) throw reply;
      const answer = typeof reply === "string" ? { text: reply } : reply;
      const text = "json" in answer ? JSON.stringify(answer.json) : answer.text;
      for (const word of text?.match(/\s*\S+|\s+/g) ?? []) onToken(word);
      return { ...answer, text };
    },
  };
  return { ...provider, calls, settings: { provider: "scripted", providers: { scripted: provider } } };
}
