import { type Context, type Fields, pack, storage } from "#core";
import type { FlowRunOptions } from "../extension.ts";
import type { Flow } from "../read/model.ts";
import { keep, keepBytes, type Kept, type Scope } from "./values.ts";

/** Tells whoever seeded a run's memory what becomes of it. */
export const MEMORY_WRITTEN = "memory_written";

const chosen = (ctx: Context, flow: Flow) => (ctx.options as FlowRunOptions).memory ?? flow.memory;

const registerOf = (name: string) => `memory/${name.normalize()}`;

export async function seedMemory(ctx: Context, flow: Flow): Promise<void> {
  const memory = chosen(ctx, flow);
  if (typeof memory !== "object") return;
  for (const [key, value] of Object.entries(memory))
    ctx.shared.merge("memory", { [key]: await keep(ctx, value, "working memory") });
}

export async function readMemory(ctx: Context, flow: Flow): Promise<Scope> {
  const memory = chosen(ctx, flow);
  const recall = (name: string) =>
    ctx.step("recall", async ({ key }) => {
      const stored = await ctx.service(storage).read(registerOf(name));
      return keepBytes(ctx, key, pack(stored ?? {}, "working memory"));
    });
  const named = typeof memory === "string" ? await recall(memory) : { value: {} };
  const own = Object.entries((await ctx.shared.get<Record<string, Kept>>("memory")) ?? {});
  return [[["memory"], named], ...own.map(([key, kept]): Scope[number] => [["memory", key], kept])];
}

async function store(ctx: Context, name: string, writes: Fields): Promise<void> {
  await ctx.service(storage).update(registerOf(name), (stored) => ({ ...(stored as Fields), ...writes }));
}

/** Call it once a node has succeeded. */
export async function writeMemory(ctx: Context, flow: Flow, writes: Fields): Promise<void> {
  if (Object.keys(writes).length === 0) return;
  const memory = chosen(ctx, flow);
  if (typeof memory === "string") {
    // A fork keeps its writes to itself, unless it may change what other runs see.
    const spared = await ctx.step("remember", () => ctx.fork?.actors === false || store(ctx, memory, writes));
    if (!spared) return;
  }
  for (const [key, value] of Object.entries(writes)) {
    const kept = await keep(ctx, value, "working memory");
    ctx.shared.merge("memory", { [key]: kept });
    if (typeof memory === "object") ctx.emit(MEMORY_WRITTEN, { key, kept });
  }
}
