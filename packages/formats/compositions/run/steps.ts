import { asText } from "#actors/common";
import {
  type Context,
  describeError,
  digest,
  executor,
  type Executor,
  messageOf,
  quote,
  retryDelay,
  TroupeError,
} from "#core";
import { type Held, hold, isLarge, opened } from "../jobs/index.ts";
import type { LeafStep, ParallelStep, Settings, Step } from "../read/shapes.ts";
import { referencesIn, resolve } from "./references.ts";
import { lookUpAll, merged } from "./scope.ts";
import { embeddedText } from "./texts.ts";

export interface Attempt {
  /** Counts from 1. */
  attempt: number;
  /** The same for every attempt at a step, also after a crash. */
  key: string;
}

/** What gives the leaves their meaning: a pack, or the caller of `runComposition`. */
export interface Host {
  /** Throws, before any step has cost anything, if the run cannot succeed on this node. */
  preflight?(ctx: Context): Promise<void>;
  /** Makes one attempt, in the leaf's handler. */
  perform(step: LeafStep, input: unknown, ctx: Context, attempt: Attempt): Promise<unknown>;
  /** Gives what changes the text that the author wrote in a step's input. */
  rewording?(step: LeafStep, ctx: Context): Promise<((text: string) => string) | undefined>;
  /** Hears each event with its values whole, also on replay. */
  observe?(name: string, payload: Record<string, unknown>): unknown;
}

export interface Engine {
  /** The steps that a reference or `output` names. */
  named: ReadonlySet<string>;
  settings: Settings;
  host: Host;
}

/** An attempt is a fresh exchange, so it can mend much that the kernel would not try again. These it cannot. */
const FINAL = new Set(["BUDGET_EXCEEDED", "INVALID_INPUT", "REPLAY_DIVERGED", "TOOL_DENIED", "UNSTORABLE_VALUE"]);

/** What an event holds of a value. A large one is stored already, and is not stored again. */
export const shown = (held: Held): unknown => (isLarge(held) ? { omitted_length: held.json.length } : held.value);

export async function report(
  ctx: Context,
  { host }: Engine,
  name: string,
  payload: Record<string, unknown>,
  whole: Record<string, unknown> = {},
): Promise<void> {
  ctx.emit(name, payload);
  await host.observe?.(name, { ...payload, ...whole });
}

/** Names the step, and keeps the code of what went wrong. */
export function failureOf({ id }: Step, error: unknown, attempts = 1): Error {
  const { code } = describeError(error);
  const problem = `Step ${quote(id)} failed${attempts > 1 ? ` after ${attempts} attempts` : ""}: ${messageOf(error)}`;
  return new TroupeError(code, problem, { cause: error });
}

async function inputOf(step: LeafStep, { host, settings }: Engine, ctx: Context): Promise<unknown> {
  const written = step.kind === "tool" ? (step.args ?? {}) : (step.input ?? null);
  try {
    const found = await lookUpAll(ctx, referencesIn(written));
    const authored = await host.rewording?.(step, ctx);
    return resolve(written, found, { embedded: settings.embed_json ? asText : embeddedText, authored });
  } catch (error) {
    throw failureOf(step, error);
  }
}

async function runLeaf(step: LeafStep, engine: Engine, ctx: Context): Promise<Held> {
  const input = await inputOf(step, engine, ctx);
  const named = { step_id: step.id, kind: step.kind };
  const about = { ...named, input: shown(hold(input, "The input")) };
  await report(ctx, engine, "composition.step.started", about, { input });

  const retry = { attempts: step.modifiers?.retry?.max_attempts ?? 1, delayMs: engine.settings.retry_delay_ms };
  const key = digest(ctx.runId + ctx.uuid());
  for (let attempt = 1; ; attempt++) {
    let output: unknown;
    let held: Held;
    try {
      output = (await engine.host.perform(step, structuredClone(input), ctx, { attempt, key })) ?? null;
      held = hold(output, "Its result");
    } catch (thrown) {
      ctx.signal.throwIfAborted();
      const { message: error, name, code, retryable } = describeError(thrown);
      const isFinal = name === "TroupeError" ? FINAL.has(code) : retryable === false;
      const delayMs = isFinal ? undefined : retryDelay(retry, attempt);
      if (delayMs === undefined) {
        await report(ctx, engine, "composition.step.completed", { ...about, output: null, attempt, error }, { input });
        throw failureOf(step, thrown, attempt);
      }
      await report(ctx, engine, "composition.step.retrying", { ...named, attempt, error });
      if (delayMs > 0) await ctx.sleep(delayMs);
      continue;
    }
    const outcome = { ...about, output: shown(held), attempt, error: null };
    await report(ctx, engine, "composition.step.completed", outcome, { input, output });
    return held;
  }
}

/** Each child is an executor of its own, so that any node may take it, and a finished one stays finished. */
export function childrenOf(step: Step, engine: Engine): Executor[] {
  return (step.kind === "parallel" ? step.branches : []).flatMap((child) => {
    if (child.kind === "branch") return [];
    const uses = childrenOf(child, engine);
    return executor({ id: child.id, uses, execute: (_: null, ctx) => produce(child, uses, engine, ctx) });
  });
}

async function runParallel(step: ParallelStep, children: Executor[], engine: Engine, ctx: Context): Promise<Held> {
  const outputs = new Map<string, Held>();
  const errors = new Map<string, unknown>();
  const queue = (children as Executor<null, Held>[]).values();
  const lanes = Math.min(engine.settings.concurrency ?? Infinity, children.length);
  const work = async () => {
    for (const child of queue) {
      await ctx.call(child, null).then(
        (held) => outputs.set(child.id, held),
        (error: unknown) => errors.set(child.id, error),
      );
    }
  };
  await Promise.all(Array.from({ length: lanes }, work));

  const branches = children.map(({ id }) => ({ id, status: errors.has(id) ? "failed" : "complete" }));
  if (errors.size > 0) {
    await report(ctx, engine, "composition.parallel.failed", { step_id: step.id, branches });
    const inOrder = children.flatMap(({ id }) => (errors.has(id) ? [errors.get(id)] : []));
    throw failureOf(step, new TroupeError(describeError(inOrder[0]).code, inOrder.map(messageOf).join("; ")));
  }
  const pairs = children.map(({ id }): [string, Held] => [id, outputs.get(id) as Held]);
  for (const [id, held] of pairs) if (engine.named.has(id)) ctx.shared.set(id, held);
  const held = await merged(ctx, step.reduce, pairs);
  const whole = engine.host.observe && { output: opened(held) };
  await report(ctx, engine, "composition.parallel.completed", { step_id: step.id, branches }, whole);
  return held;
}

export function produce(
  step: LeafStep | ParallelStep,
  children: Executor[],
  engine: Engine,
  ctx: Context,
): Promise<Held> {
  return step.kind === "parallel" ? runParallel(step, children, engine, ctx) : runLeaf(step, engine, ctx);
}
