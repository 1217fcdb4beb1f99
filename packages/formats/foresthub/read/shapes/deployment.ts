import { z } from "zod";
import { flag, name, text } from "./workflow.ts";

/** The documents that bind a workflow to a machine. */

export const qos = z.literal([0, 1, 2]);

export const mappingEntry = z.object({
  ref: name,
  index: z.int().min(0).optional().describe("The line or channel of a GPIO chip, ADC, DAC or PWM chip."),
  model: z.string().optional().describe("What the provider calls the model."),
  safe: z.union([z.boolean(), z.number()]).optional().describe("An output's value on start and stop. Default: off."),
  restart: z.enum(["restore", "safe"]).default("restore").describe("What an output does when its node restarts."),
  holdMs: z.number().positive().optional().describe("An output goes safe this long after its last write."),
  expiresMs: z
    .union([z.number().positive(), z.literal("Infinity")])
    .optional()
    .describe("A write that has not reached its pin this long after its turn came fails. Default: 60000."),
  qos: qos.default(1).describe("What an MQTT channel subscribes with."),
});

export type MappingEntry = z.infer<typeof mappingEntry>;

const optional = z.string().optional();
const url = z
  .string()
  .refine((given) => /^https?:\/\//i.test(given) && URL.canParse(given), "must be an http or https URL");

export const broker = z.object({
  brokerUrl: name,
  clientId: optional,
  username: optional,
  password: optional,
  publishPrefix: optional,
  subscribePrefix: optional,
  will: z.object({ topic: name, payload: text, qos: qos.default(0), retain: flag }).optional(),
  tls: z.object({ ca: optional, cert: optional, key: optional }).optional(),
});

export const selfHosted = z.object({ url, apiKey: optional, model: optional });

export const llmProvider = z.discriminatedUnion("type", [
  z.object({ type: z.literal(["directLlm", "backendLlm"]), provider: name, apiKey: optional }),
  selfHosted.extend({ type: z.literal("selfhostedLlm") }),
]);

export const mlProvider = z.object({ url, apiKey: optional });
