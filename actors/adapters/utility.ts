import { parseDuration } from "#io";
import { asText } from "#actors/common";
import { merge, MERGE_STRATEGIES, type MergeStrategy } from "#compute";
import { cronSchedule } from "../triggers/cron.ts";
import type { Adapter, Args, Field } from "./adapter.ts";
import { durable, refusal, report } from "./call.ts";
import { checkFields } from "./fields.ts";
import { download } from "./http.ts";

const sleep = durable<{ ms?: number | string; seconds?: number }>({
  description: "Waits. The run holds no process meanwhile. Gives { ms }.",
  fields: {
    ms: {
      type: ["number", "string"],
      description: "Milliseconds, or a time such as 30s or 2h.",
      aliases: ["duration", "durationMs"],
    },
    seconds: { type: "number", description: "In place of ms." },
  },
  async perform({ ms: given, seconds }, ctx) {
    const ms = parseDuration(String(given ?? `${seconds}s`), "ms");
    if (ms === undefined)
      throw refusal("INVALID_INPUT", "utility.sleep needs ms: a number of milliseconds, or a time such as 30s or 2h.");
    await ctx.sleep(ms);
    return { ms };
  },
});

const log = durable<{ message?: unknown; stream?: string }>({
  description: "Records a line in the run's history. Gives { message }.",
  fields: {
    message: { description: "Text, or data to show as JSON.", aliases: ["text"] },
    stream: { type: "string", enum: ["stdout", "stderr"], description: "Default: stdout." },
  },
  async perform({ message = "", stream = "stdout" }, ctx, call) {
    report(ctx, call, "node_log", { stream, line: asText(message) });
    return { message };
  },
});

const setVariable = durable<{ key: string; value?: unknown }>({
  description: "Writes to working memory, once the node has succeeded. Gives { key, value }.",
  fields: { key: { type: "string", required: true, aliases: ["name"] }, value: { description: "Any JSON value." } },
  async perform({ key, value = null }, ctx, call) {
    if (call.remember) call.remember(key, value);
    else ctx.shared.set(key, value);
    return { key, value };
  },
});

const MERGE_FIELDS: Record<string, Field> = {
  values: { type: "array", description: "Default: the outputs that led here.", aliases: ["sources", "inputs"] },
  strategy: { type: "string", enum: MERGE_STRATEGIES, description: "Default: deep." },
};

/** The output of `utility.merge`. It is pure, so that a large one can be made in a thread. */
export function mergeOf(args: Args, inputs: Args = {}): unknown {
  const checked = checkFields("utility.merge", MERGE_FIELDS, args, false);
  const { values, strategy } = checked as { values?: unknown[]; strategy?: MergeStrategy };
  return (values ?? strategy) ? merge(values ?? Object.values(inputs), strategy) : inputs;
}

const mergeValues = durable<Args>({
  description: "Makes one value of several. With no fields, gives the outputs that led here, by id.",
  fields: MERGE_FIELDS,
  perform: async (args) => mergeOf(args),
});

const cron = durable<{ expression: string; timezone?: string }>({
  description: "Marks a schedule, and does not wait. Gives { expression, next }.",
  fields: {
    expression: { type: "string", description: "Such as 0 9 * * MON.", required: true, aliases: ["schedule", "cron"] },
    timezone: { type: "string", description: "An IANA name. Default: UTC." },
  },
  async perform({ expression, timezone }, ctx) {
    const next = cronSchedule(expression, timezone)(ctx.now());
    return { expression, next: next === undefined ? null : new Date(next).toISOString() };
  },
});

export const utility: Adapter = {
  name: "utility",
  actions: { sleep, log, "set-variable": setVariable, download, merge: mergeValues, cron },
};
