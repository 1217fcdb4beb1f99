import { type Context, storage } from "#core";
import type { Value } from "../../api/values.ts";
import type { Frame } from "../graph/frame.ts";
import { changedContent, type MemoryFiles } from "../services/memory.ts";
import type { ToolOffer } from "./tools.ts";

export interface MemoryRef {
  id: string;
  label: string;
  writable: boolean;
}

const byLabel = (refs: readonly MemoryRef[]) => refs.toSorted((a, b) => (a.label < b.label ? -1 : 1));

/** For the system prompt, with the sizes as they are now. */
export async function memoryIndex(files: MemoryFiles, refs: readonly MemoryRef[]): Promise<string> {
  const described = byLabel(refs).map(async ({ id, label, writable }) => {
    const { content, description } = await files.read(id);
    return `- ${label} (${writable ? "RW" : "R"}, ${Buffer.byteLength(content)} bytes): ${description}`;
  });
  const lines = await Promise.all(described);
  return lines.length > 0 ? ["You have these memory files, which outlast this conversation:", ...lines].join("\n") : "";
}

/** What a fork has made of a memory file, with the key of the step that last changed it. */
type Copy = { content: string; key: string } | undefined;

/** Unless it may change actors, a fork writes to copies of its own, since other runs live by the files. */
function memoryOf(ctx: Context, files: MemoryFiles) {
  const [copies, scope] = [ctx.fork?.actors === false ? ctx.service(storage) : undefined, { run: ctx.runId }];
  return {
    read: async (id: string) =>
      ((await copies?.read(`edge/memory/${id}`, scope)) as Copy)?.content ?? (await files.read(id)).content,
    async write(id: string, key: string, change: (content: string) => string): Promise<void> {
      if (!copies) return files.write(id, { run: ctx.runId, key }, change);
      const file = await files.read(id);
      const changed = (copy: Copy) =>
        copy?.key === key ? copy : { key, content: changedContent({ ...file, ...copy }, change) };
      await copies.update(`edge/memory/${id}`, (copy) => changed(copy as Copy), scope);
    },
  };
}

function replaceFirst(content: string, old: string, replacement: string): string {
  const at = old === "" ? -1 : content.indexOf(old);
  if (at < 0) throw new Error(old === "" ? "old_string is empty." : "old_string is not in the file.");
  return content.slice(0, at) + replacement + content.slice(at + old.length);
}

export function memoryTools(refs: readonly MemoryRef[]): ToolOffer[] {
  const labelsOf = (some: readonly MemoryRef[]) => [...new Set(byLabel(some).map(({ label }) => label))];
  const [all, writable] = [labelsOf(refs), labelsOf(refs.filter((each) => each.writable))];
  const idOf = (label: Value | undefined) => refs.find((each) => each.label === label)?.id ?? "";
  const write = async (frame: Frame, step: string, file: Value | undefined, change: (content: string) => string) => {
    await frame.step(step, ({ memory }, { key }) => memoryOf(frame.ctx, memory).write(idOf(file), key, change));
    return "ok";
  };
  const reading: ToolOffer = {
    name: "read_memory",
    description: "Gives the whole content of a memory file.",
    parameters: { file: all },
    run: ({ file }, frame) => frame.step("read_memory", ({ memory }) => memoryOf(frame.ctx, memory).read(idOf(file))),
  };
  const appending: ToolOffer = {
    name: "append_memory",
    description: "Adds text to the end of a memory file. No separator is added.",
    parameters: { file: writable, content: "string" },
    run: ({ file, content }, frame) => write(frame, "append_memory", file, (old) => old + String(content)),
  };
  const editing: ToolOffer = {
    name: "edit_memory",
    description: "Replaces the first match of old_string in a memory file with new_string.",
    parameters: { file: writable, old_string: "string", new_string: "string" },
    run: (args, frame) =>
      write(frame, "edit_memory", args.file, (old) =>
        replaceFirst(old, String(args.old_string), String(args.new_string)),
      ),
  };
  return [...(all.length > 0 ? [reading] : []), ...(writable.length > 0 ? [appending, editing] : [])];
}
