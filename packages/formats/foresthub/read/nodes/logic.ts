import { z } from "zod";
import { callFunction, cast, functionTool, toBool, type Value } from "../../run/index.ts";
import { expression, outputBinding, reference, text } from "../shapes/workflow.ts";
import { nodeType } from "./node-type.ts";

export const SetVariable = nodeType({
  role: "action",
  args: z.object({ variable: reference, value: expression.optional() }),
  build(args, node) {
    const value = node.expression(args.value, "value");
    node.writes(args.variable, value.dataType);
    return { pure: true, run: node.doing(async (frame) => frame.set(args.variable, await frame.evaluate(value))) };
  },
});

export const If = nodeType({
  role: "action",
  ports: ["true", "false"],
  args: z.object({ condition: expression.optional() }),
  build(args, node) {
    const condition = node.expression(args.condition, "condition");
    return { pure: true, run: async (frame) => node.edgesOn(String(toBool(await frame.evaluate(condition))))[0] };
  },
});

const own = <T>(map: Record<string, T>, key: string) => (Object.hasOwn(map, key) ? map[key] : undefined);

export const FunctionCall = nodeType({
  role: "action",
  callable: true,
  args: z.object({
    inputBindings: z.record(z.string(), expression),
    outputBindings: z.record(z.string(), outputBinding),
    toolDescription: text,
  }),
  build({ inputBindings, outputBindings, toolDescription }, node) {
    const called = node.called();
    if (!called) return undefined;
    const inputs = called.arguments.map(({ uid, dataType }) => {
      const given = own(inputBindings, uid) ?? node.lacks(`inputBindings.${uid}`);
      return { uid, dataType, value: given && node.expression(given, "inputBindings", uid) };
    });
    const outputs = called.returns.map(({ uid, dataType }) => {
      const given = own(outputBindings, uid) ?? node.lacks(`outputBindings.${uid}`);
      return { uid, binding: node.output(given, dataType, uid) };
    });
    return {
      async run(frame) {
        const values: [string, Value][] = [];
        for (const { uid, dataType, value } of inputs)
          if (value) values.push([uid, cast(await frame.evaluate(value), dataType)]);
        const returned = await callFunction(frame, called, Object.fromEntries(values));
        for (const { uid, binding } of outputs) frame.bind(binding, returned[uid] as Value, uid);
        return node.next;
      },
      tools: () => [functionTool(called, toolDescription)],
    };
  },
});
