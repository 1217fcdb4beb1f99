import { trigger, workflow } from "troupe";
import { expect } from "vitest";
import { node, pass } from "../support/graphs.ts";

export const TOKEN = "sesame";

/** Its run is busy until it gets the signal `go`. */
export const hold = node("hold", async (event, ctx) => (await ctx.receive("go"), event));

export const triggered = (source, { first = pass("echo"), name = "triggered", version, overflow } = {}) =>
  workflow(name, { version }).start(first).trigger(source, { overflow }).build();

/** A trigger that the test fires, from the last node that listened. */
export function manual(definition = {}) {
  const contexts = [];
  const source = trigger({ id: "manual", listen: (ctx) => void contexts.push(ctx), ...definition });
  return { source, contexts, fire: (event, options?) => contexts.at(-1).fire(event, options) };
}

export const infoOf = async (troupe, name = "triggered") =>
  (await troupe.triggers()).find(({ workflow }) => workflow === name);

export const counted = (troupe, counts, name?) => expect.poll(() => infoOf(troupe, name)).toMatchObject(counts);

/** A firing's run, once it has been started. */
export async function runOf(troupe, { runId }) {
  await expect.poll(() => troupe.run(runId).status()).toBeDefined();
  return troupe.run(runId);
}

export const outputOf = async (troupe, firing) => (await runOf(troupe, firing)).output();

/** The times for which a clock has started runs, in order. */
export async function ticksOf(troupe, workflow = "triggered") {
  const runs = await troupe.runs({ workflow });
  const inputs = await Promise.all(runs.map(async ({ id }) => (await troupe.run(id).history())[0].data));
  return inputs.map(({ scheduledAt }) => scheduledAt).sort((a, b) => a - b);
}

export async function post(url, body, headers = {}, init = {}) {
  const response = await fetch(url, {
    method: "POST",
    body,
    headers: { authorization: `Bearer ${TOKEN}`, ...headers },
    ...init,
  });
  return { status: response.status, headers: response.headers, ...(await response.json()) };
}

/** A logger that keeps what it is told. */
export function recordingLogger() {
  const lines = [];
  const record = (...parts) => void lines.push(JSON.stringify(parts));
  const levels = ["trace", "debug", "info", "warn", "error", "fatal"].map((level) => [level, record]);
  const logger = { ...Object.fromEntries(levels), child: (fields) => (record(fields), logger) };
  return { logger, text: () => lines.join("\n") };
}
