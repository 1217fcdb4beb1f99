import { createHash } from "node:crypto";
import type { JsonSchema } from "#core";
import type { Provider } from "../provider.ts";
import type { Answer, Prompt, Purpose } from "../request.ts";
import { exampleOf } from "./example.ts";

const DIMENSIONS = 64;

const json = (value: unknown): Answer => ({ text: JSON.stringify(value) });

/** A value that fits the schema, with these fields in place of its own. */
function exampleWith(schema: JsonSchema, fields: Record<string, unknown>): Answer {
  const example = Object.entries(exampleOf(schema) as object);
  return json(Object.fromEntries(example.map(([name, value]) => [name, fields[name] ?? value])));
}

/** The reply that lets the caller go on: a judge passes, and a team finishes after its first turn. */
function answerFor(purpose: Purpose, output: JsonSchema = {}): Answer {
  switch (purpose.kind) {
    case "judge":
      return { text: "VALID" };
    case "review":
      return exampleWith(output, { escalate: false });
    case "classify":
      return { text: purpose.labels[0] };
    case "manage":
      return exampleWith(output, { done: purpose.turns > 0, looping: false });
    case "handoff":
      return { toolCalls: [{ name: purpose.transfer }] };
    case "json":
      return json(exampleOf(purpose.schema));
    case "draft":
      return { text: purpose.example };
  }
}

function answer({ mock, purpose, output, tools = [], toolChoice }: Prompt): Answer {
  // A manager's own `mock` is for what it says, and not for its choice of speaker.
  if (purpose && (mock === undefined || purpose.kind === "manage")) return answerFor(purpose, output);
  if (typeof mock === "string") return { text: mock };
  if (mock) return "schema" in mock ? json(exampleOf(mock.schema)) : mock;
  const forced = tools.find(({ name }) =>
    typeof toolChoice === "object" ? name === toolChoice.name : toolChoice === "required",
  );
  if (forced) return { toolCalls: [{ name: forced.name, arguments: exampleOf(forced.parameters) }] };
  return output ? json(exampleOf(output)) : { text: "mock response" };
}

/** Counts words into buckets, so that texts which share words lie close together. */
function vectorOf(text: string, dimensions: number): number[] {
  const counts = new Array<number>(dimensions).fill(0);
  for (const word of text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [""]) {
    const bucket = createHash("sha256").update(word).digest().readUInt32BE() % dimensions;
    counts[bucket] = (counts[bucket] ?? 0) + 1;
  }
  const length = Math.hypot(...counts);
  return counts.map((count) => count / length);
}

export const mock = {
  offline: true,
  generate: answer,
  embed: ({ input, dimensions = DIMENSIONS }) => ({ vectors: input.map((text) => vectorOf(text, dimensions)) }),
} satisfies Provider;
