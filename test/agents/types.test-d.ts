// Checked by `npm run typecheck`: each expected error must occur, and no other.
import { tool as tool6 } from "ai";
import { tool as tool5 } from "ai-5";
import { tool as tool7, type ToolSet } from "ai-7";
import { agent, executor, httpTool, mcp, tool, webFetch, workflow } from "troupe";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const length = executor({ id: "length", execute: (text: string) => text.length });
const count = executor({ id: "count", execute: ({ items }: { items: string[] }) => items.length });
const City = z.object({ city: z.string() });

const forecast = tool({
  name: "forecast",
  input: City,
  approve: ({ city }) => city.startsWith("O"),
  run: ({ city }, ctx) => expectTypeOf([city, ctx.key]).toEqualTypeOf<string[]>(),
});
// @ts-expect-error the schema has no such field
tool({ name: "t", input: City, run: ({ town }) => town });
const typedByHand = tool({ name: "t", input: { type: "object" }, run: ({ n }: { n: number }) => n });
const order = httpTool({ name: "t", input: City, url: ({ city }) => city.trim() });

const writer = agent({
  id: "writer",
  model: ({ model }: { model: string }) => model,
  instructions: (params) => String(params.tone),
  tools: [forecast, typedByHand, order, length, tool(count), webFetch(), mcp({ command: "x" }), "named"],
  validate: (text) => text.length < 10 || "Too long.",
  review: { fallback: "none" },
});
const packer = agent({
  id: "packer",
  tools: [writer, tool({ name: "ask", input: City, run: writer })],
  output: z.object({ items: z.array(z.string()) }),
  validate: { check: ({ items }) => items.length > 0, judge: ({ rule }) => String(rule) },
});
agent({ id: "chat", key: ({ who }: { who: string; says: string }) => who, prompt: ({ says }) => says });
declare const more: ToolSet;
const sdk = { inputSchema: City, execute: ({ city }: { city: string }) => city };
agent({ id: "sdk", tools: [{ five: tool5(sdk), six: tool6(sdk), seven: tool7(sdk) }, more] });
// @ts-expect-error it has no name
agent({ id: "sdk", tools: [tool6(sdk)] });
agent({ id: "json", output: { type: "object" }, validate: [/a/, City] });

workflow("w").start(writer).edge(writer, length).edge(writer, packer).edge(packer, count).edge(count, writer);
// @ts-expect-error it sends text
workflow("w").edge(writer, count);
// @ts-expect-error it sends its schema's value
workflow("w").edge(packer, length);
