import type { Actor } from "#core";
import { toPlain, type Value } from "../../api/values.ts";
import type { Frame } from "../graph/frame.ts";
import type { ForestHubFunction, FunctionCall } from "../program.ts";
import type { ToolOffer } from "./tools.ts";

/** Takes its arguments by uid, and gives its returns by uid. */
export function callFunction({ ctx, scope }: Frame, called: ForestHubFunction, values: Record<string, Value>) {
  return ctx.call(called.workflow as Actor<FunctionCall, Record<string, Value>>, { values, depth: scope.depth + 1 });
}

/** A model knows arguments and returns by their names. */
export const functionTool = (called: ForestHubFunction, description: string): ToolOffer => ({
  name: called.name,
  description,
  parameters: Object.fromEntries(called.arguments.map(({ name, dataType }) => [name, dataType])),
  async run(args, frame) {
    const values = Object.fromEntries(called.arguments.map(({ uid, name }) => [uid, args[name] as Value]));
    const returned = await callFunction(frame, called, values);
    return Object.fromEntries(called.returns.map(({ uid, name }) => [name, toPlain(returned[uid] as Value)]));
  },
});
