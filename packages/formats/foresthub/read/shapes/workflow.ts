import { z } from "zod";
import { DATA_TYPES } from "../../run/index.ts";

/** The parts of a workflow file. Unknown keys are ignored, and what is absent has its zero value. */

export const name = z.string().min(1);
export const text = z.string().default("");
export const count = z.int().default(0);
export const flag = z.boolean().default(false);
export const dataType = z.enum(DATA_TYPES);
export const listOf = <T extends z.ZodType>(item: T) => z.array(item).default([]);

export const reference = z.object({ srcId: text, varId: text });

export const expression = z.object({ expression: text, references: listOf(reference), dataType });

const mode = z.enum(["emit", "assign"]).default("emit");

export const outputBinding = z.object({
  active: flag,
  mode,
  name: z.string().optional(),
  target: reference.optional(),
});

export const outputDeclaration = z.object({
  mode,
  name,
  dataType,
  uid: z.string().optional(),
  target: reference.optional(),
});

export const variable = z.object({ uid: name, name: text, dataType, initialValue: z.unknown().optional() });

const endpoint = z.object({ nodeId: z.string(), port: text });

export const edge = z.object({
  id: z.unknown().optional(),
  type: z.string().default("control"),
  from: endpoint,
  to: endpoint,
  prompt: expression.optional(),
  description: z.string().optional(),
});

export const nodeFrame = z.object({
  id: name,
  type: name,
  position: z.unknown().optional(),
  label: z.unknown().optional(),
  functionId: z.string().optional(),
  arguments: z.record(z.string(), z.unknown()).default({}),
});

export const functionFrame = z.object({
  functionInfo: z.object({
    id: name,
    version: z.unknown().optional(),
    name: text,
    arguments: listOf(variable),
    returns: listOf(variable),
  }),
  outputAssignments: z.record(z.string(), expression).default({}),
});

const resource = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), id: name, label: text, ...shape });

export const channel = z.discriminatedUnion("type", [
  resource("GPIOIN", { bias: z.enum(["none", "pullup", "pulldown"]).optional(), debounceMs: count }),
  resource("GPIOOUT", {}),
  resource("ADC", {}),
  resource("DAC", {}),
  resource("PWM", { frequency: z.int().positive() }),
  resource("UART", {}),
  resource("MQTT", { topic: name }),
  resource("CAMERA", {}),
  resource("LOG", { level: z.enum(["debug", "info", "warn", "error"]).default("info"), tag: z.string().optional() }),
]);

export type Channel = z.infer<typeof channel>;

export const memory = z.discriminatedUnion("type", [
  resource("MemoryFile", { description: text, content: text, maxSizeBytes: z.int().min(0).nullish() }),
  resource("VectorDatabase", { description: text }),
]);

const CAPABILITIES = [
  "chat",
  "embedding",
  "function_call",
  "vision",
  "fine_tuning",
  "reasoning",
  "classification",
  "code",
] as const;

export const model = z.discriminatedUnion("type", [
  resource("LLMModel", { capabilities: listOf(z.enum(CAPABILITIES)) }),
  resource("MLModel", {}),
]);

export const schemaVersion = z.int().min(0).max(1).optional();
