export { forEach, type ForEachOptions } from "./control/for-each.ts";
export { machine, type MachineOptions } from "./machine/machine.ts";
export type { Tick } from "./triggers/clock.ts";
export { cron, type CronOptions } from "./triggers/cron.ts";
export * from "./triggers/firings.ts";
export { interval, type IntervalOptions } from "./triggers/interval.ts";
export { refusal } from "./triggers/refusal.ts";
export { trigger } from "./triggers/trigger.ts";
export { webhook, type WebhookOptions } from "./triggers/webhook.ts";
