import type { Deadline, RunState } from "./state.ts";

/** The index of the first deadline that is later than `at`. */
function firstAfter({ deadlines }: RunState, at: number): number {
  let [low, high] = [0, deadlines.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((deadlines[middle] as Deadline).at <= at) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function addDeadline(state: RunState, deadline: Deadline): void {
  state.deadlines.splice(firstAfter(state, deadline.at), 0, deadline);
}

export function removeDeadline(state: RunState, at: number | undefined, matches: (each: Deadline) => boolean): void {
  if (at === undefined) return;
  for (let index = firstAfter(state, at) - 1; state.deadlines[index]?.at === at; index--) {
    if (matches(state.deadlines[index] as Deadline)) return void state.deadlines.splice(index, 1);
  }
}

export function takeDueDeadlines(state: RunState, now: number): Deadline[] {
  return state.deadlines.splice(0, firstAfter(state, now));
}
