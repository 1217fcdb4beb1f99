import { z } from "zod";
import { keyReference, limit, list, maybe, name, reference, text, texts } from "./fields.ts";

/** The `spec` of triggers and notifications. */

export const eventSpec = z.object({
  source: z.object({
    type: z.enum(["cron", "webhook", "team-output"]),
    cron: maybe(text).describe("Five fields, in UTC."),
    teamOutput: maybe(z.object({ name, onPhase: maybe(z.enum(["Succeeded", "Failed"])) })),
  }),
  targets: z.array(z.object({ team: reference, input: texts })).min(1),
  concurrencyPolicy: maybe(z.enum(["Allow", "Forbid"])),
  suspended: maybe(z.boolean()),
});

const secret = maybe(
  z
    .union([keyReference, z.object({ secretKeyRef: keyReference })])
    .transform((value) => ("secretKeyRef" in value ? value.secretKeyRef : value)),
);

const address = z.object({
  url: maybe(text),
  urlFrom: secret,
  urlSecretRef: secret,
  webhookUrl: maybe(text),
  webhookURL: maybe(text),
  webhookUrlFrom: secret,
  webhookURLFrom: secret,
  webhookUrlSecretRef: secret,
  method: maybe(z.enum(["POST", "PUT", "PATCH"])),
  headers: list(z.object({ name, value: maybe(text), valueFrom: secret })),
});

const channel = z.object({
  type: z.enum(["slack", "webhook"]),
  slack: maybe(address),
  webhook: maybe(address),
  template: maybe(text),
  ...address.shape,
});

export const notifySpec = z.object({
  channel: maybe(channel),
  events: list(z.object({ type: name, template: maybe(text) })),
  rateLimiting: maybe(z.object({ windowSeconds: maybe(z.int().min(0)), maxPerWindow: limit })),
  channels: list(channel),
  on: list(name),
  rateLimitSeconds: maybe(z.int().min(0)),
});

export type ChannelSpec = z.output<typeof channel>;
