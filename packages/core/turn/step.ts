import { hash } from "node:crypto";
import type { Cancel } from "../clock.ts";
import { describeError, TroupeError } from "../errors.ts";
import type { StepInfo, StepOptions } from "../graph/context.ts";
import { retryDelay } from "../graph/executor.ts";
import { quote } from "../names.ts";
import { marksOf } from "../run/secret-marks.ts";
import { pack } from "../values/codec.ts";
import type { StepCall } from "./protocol.ts";
import type { Operation } from "./replay.ts";
import { chargesOf } from "./spending.ts";
import { scopes, type StepScope } from "./step-scope.ts";
import { changedInStep, type TurnState } from "./turn-state.ts";
import type { Turn } from "./turn.ts";

const INTERRUPT_GRACE_MS = 1000;

/** Bytes that follow from their arguments alone. */
export const derive = (...parts: (string | number)[]): Buffer => hash("sha256", parts.join("\n"), "buffer");

export function toUuid(bytes: Buffer): string {
  const hex = bytes.toString("hex");
  const variant = "89ab"[(bytes[16] as number) % 4] as string;
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-${variant}${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

export interface Step {
  name: string;
  fn: (step: StepInfo) => unknown;
  options: StepOptions;
  nested: boolean;
  /** A digest of the input that it was given. */
  input: string | undefined;
}

/** Makes one attempt at a step, and records how it went. */
export async function attemptStep(turn: Turn, step: Step, operation: Operation): Promise<void> {
  const { key } = operation;
  const attempt = operation.failures + 1;
  const scope: StepScope = { turn, name: step.name, key, attempt };
  const takeCharges = () => {
    const charges = chargesOf(scope);
    Object.assign(scope, { stored: true, charges: undefined, provisional: undefined });
    return charges.length > 0 && { charges };
  };
  const common = () => ({
    key,
    ...(step.nested && { nested: true as const }),
    ...takeCharges(),
    ...(step.input !== undefined && { input: step.input }),
    ...(scope.request && { request: scope.request }),
    ...(scope.args && { args: scope.args }),
  });
  try {
    const { state } = turn;
    const snapshotChanged = state && (state.isOpaque || !state.unguarded.isEmpty) && (await markState(turn, state));
    if (turn.ended) return;
    if (turn.interruption && !step.options.cleanup) throw turn.interruption;
    state?.unguarded.begin(scope);
    let result: unknown;
    try {
      const running = callWithTimeout(turn, step, scope, attempt);
      result = await (turn.input.interruptible && !step.options.cleanup ? unlessInterrupted(turn, running) : running);
    } finally {
      // Even a step that fails must not have changed the state.
      const hasChanged = !turn.ended && (state?.unguarded.end(scope) || (snapshotChanged && (await snapshotChanged())));
      if (hasChanged) refuseChange(step);
    }
    const value = pack(result, `result of the step ${quote(step.name)}`);
    scope.provisional = undefined;
    turn.record({ type: "step", value, ...common(), ...marksOf(scope) });
  } catch (thrown) {
    // Each library has an error of its own for an aborted signal, and the handler should have to know only one.
    const error = describeError(step.options.cleanup ? thrown : (turn.interruption ?? thrown));
    const retryInMs =
      error.retryable === false || turn.interruption ? undefined : retryDelay(step.options.retry, attempt);
    turn.record({ type: "step", error, attempt, ...(retryInMs !== undefined && { retryInMs }), ...common() });
    operation.waiting = retryInMs !== undefined;
    if (step.nested && !operation.waiting) {
      turn.replay.forget(key);
      operation.settle({ key, error });
    }
  }
  // It may have timed out while it waited for one.
  if (scope.reservation) turn.replay.forget(scope.reservation);
}

function refuseChange({ name }: Step): never {
  throw changedInStep(name);
}

/**
 * The handler may change what cannot be guarded too, so a step starts once it is at rest. For opaque state this gives a
 * function that tells whether the step has changed it. The step is not blamed if the handler has been woken since.
 */
async function markState({ replay }: Turn, state: TurnState): Promise<(() => Promise<boolean>) | undefined> {
  let seen: number;
  do {
    seen = replay.seen;
    await new Promise(setImmediate);
  } while (seen !== replay.seen);
  if (!state.isOpaque) return undefined;
  const before = await state.snapshotBytes();
  return async () => seen === replay.seen && !before.equals(await state.snapshotBytes());
}

/** An interrupted step gets a moment to give what it has so far. One that ignores its signal then fails. */
function unlessInterrupted(turn: Turn, running: Promise<unknown>): Promise<unknown> {
  const signal = turn.stepSignal;
  return new Promise((resolve, reject) => {
    let cancel: Cancel | undefined;
    const giveUpSoon = () => {
      const { interruption, ended, host } = turn;
      if (interruption && !ended) cancel = host.clock.after(INTERRUPT_GRACE_MS, () => reject(interruption));
    };
    signal.addEventListener("abort", giveUpSoon);
    void running.then(resolve, reject).finally(() => {
      cancel?.();
      signal.removeEventListener("abort", giveUpSoon);
    });
  });
}

async function callWithTimeout(turn: Turn, step: Step, scope: StepScope, attempt: number): Promise<unknown> {
  const { timeoutMs } = step.options;
  const timeout = timeoutMs === undefined ? undefined : new AbortController();
  let signal: AbortSignal | undefined;
  const call: StepCall = {
    runId: turn.input.runId,
    executor: turn.spec.id,
    step: step.name,
    attempt,
    task: turn.input.identity,
    annotate: (attributes) => void (call.attributes = { ...call.attributes, ...attributes }),
    get key() {
      const { seed, task, stepSeed, past } = turn.input;
      const renewals = past?.renewals.filter(([call]) => `${scope.key}/`.startsWith(`${call}/`)) ?? [];
      return toUuid(derive(...(stepSeed ? [stepSeed] : [seed, task]), scope.key, ...renewals.flat()));
    },
    get signal() {
      const ofTurn = step.options.cleanup ? turn.abortSignal : turn.stepSignal;
      return (signal ??= timeout ? AbortSignal.any([ofTurn, timeout.signal]) : ofTurn);
    },
  };
  const wrapped = turn.host.interceptors.reduceRight(
    (next, each) => (each.step ? async () => await each.step?.(call, next) : next),
    async () => await step.fn(call),
  );
  if (!timeout || timeoutMs === undefined) return scopes.run(scope, wrapped);

  return new Promise((resolve, reject) => {
    const cancel = turn.host.clock.after(timeoutMs, () => {
      const error = new TroupeError("TIMEOUT", `The step ${quote(step.name)} timed out after ${timeoutMs} ms.`);
      reject(error);
      timeout.abort(error);
    });
    turn.abortSignal.addEventListener("abort", cancel, { signal: timeout.signal });
    void scopes
      .run(scope, wrapped)
      .then(resolve, reject)
      .finally(() => {
        cancel();
        turn.abortSignal.removeEventListener("abort", cancel);
      });
  });
}
