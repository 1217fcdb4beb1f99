import type { Inspection } from "#troupe";
import { isPlain } from "#troupe/internal";
import { indented, linesOf } from "./runs.ts";

/** Prompts and transcripts as people read them. */

const listOf = (value: unknown) => (Array.isArray(value) ? value.filter(isPlain) : []);
const textOf = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

function partText({ type, text, mediaType, filename }: Record<string, unknown>): string {
  return type === "text" ? textOf(text) : `[${[type, mediaType, filename].filter(Boolean).map(textOf).join(" ")}]`;
}

/** A message of a request or of a transcript, under its role and `label`. */
export function messageLines({ role, content, toolCalls }: Record<string, unknown>, label = ""): string[] {
  const texts = typeof content === "string" ? [content] : listOf(content).map(partText);
  const calls = listOf(toolCalls).map((call) => `(calls ${textOf(call.name)} ${textOf(call.arguments ?? call.args)})`);
  const body = [...texts, ...calls].filter((text) => text !== "").flatMap((text) => linesOf(text));
  return [...linesOf(`${textOf(role)}${label}:`), ...indented(body)];
}

export function requestLines({ messages, tools = [], ...settings }: NonNullable<Inspection["request"]>): string[] {
  return [
    ...Object.entries(settings).flatMap(([name, value]) => linesOf(`${name}: ${textOf(value)}`)),
    ...tools.flatMap(({ name, description = "", parameters }) => [
      ...linesOf(`tool ${name}: ${description}`),
      ...indented(linesOf(JSON.stringify(parameters))),
    ]),
    ...messages.flatMap((message) => messageLines(message)),
  ];
}
