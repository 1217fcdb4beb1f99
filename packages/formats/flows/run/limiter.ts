import { type Context, type Executor, executor } from "#core";
import { type Flow, nodesIn, type Part, typesOf } from "../read/model.ts";
import type { Signal } from "./signals.ts";

/** The executors through which a part asks for its turn, begins and ends. */
export interface LimitedPart {
  part: Part;
  ready: string;
  first: string;
  last: string;
}

interface State {
  waiting: { index: number; signal: Signal }[];
  running: number[];
}

const typesIn = (part: Part) => new Set(nodesIn(part).flatMap(({ use }) => typesOf(use)));

/** Whether the limits on parallel nodes could ever hold one back. */
export function needsLimiter({ parts, maxParallel, typeLimits }: Flow): boolean {
  const exceeds = ([type, limit]: [string, number]) => parts.filter((part) => typesIn(part).has(type)).length > limit;
  return maxParallel > 1 && (parts.length > maxParallel || [...typeLimits].some(exceeds));
}

/** Counts the parts at work in one run. An executor's own `concurrency` would count those of all runs. */
export function limiter({ maxParallel, typeLimits }: Flow, limited: LimitedPart[]): Executor<unknown> {
  const types = limited.map(({ part }) => typesIn(part));
  const fits = (index: number, running: number[]) =>
    running.length < maxParallel &&
    [...typeLimits].every(
      ([type, limit]) => !types[index]?.has(type) || running.filter((each) => types[each]?.has(type)).length < limit,
    );

  return executor({
    id: "(turns)",
    state: (): State => ({ waiting: [], running: [] }),
    execute(message: unknown, ctx: Context<unknown, State>) {
      const {
        state,
        from: [sender],
      } = ctx;
      const index = limited.findIndex(({ ready, last }) => sender === ready || sender === last);
      if (limited[index]?.ready === sender) state.waiting.push({ index, signal: message as Signal });
      else state.running.splice(state.running.indexOf(index), 1);

      for (let at = 0; at < state.waiting.length && state.running.length < maxParallel; at++) {
        const next = state.waiting[at];
        if (!next || !fits(next.index, state.running)) continue;
        ctx.send(next.signal, { to: limited[next.index]?.first });
        state.running.push(next.index);
        state.waiting.splice(at--, 1);
      }
    },
  });
}
