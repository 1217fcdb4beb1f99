import { type Contents, contentsOf, holds, type Leaf, putBack } from "../state/leaves.ts";
import { microtask } from "../ticks.ts";
import { asKernel, type StepScope } from "./step-scope.ts";

interface Watched {
  /** What it held when the handler last came to rest. */
  contents?: Contents;
  /** Whether any change since then is a step's. */
  isSettled: boolean;
}

/**
 * The dates, bytes and the like that a turn has in its state. No proxy can see a change inside one. But a handler works
 * only in bursts, when it is given an outcome, so what changes between two bursts has been changed by a step. Such a
 * change is undone, and the steps that were running fail.
 */
export class UnguardedState {
  readonly #leaves = new Map<Leaf, Watched>();
  /** The steps that are running, and whether something was changed meanwhile. */
  readonly #steps = new Map<StepScope, boolean>();
  #awaitsRest = false;

  get isEmpty(): boolean {
    return this.#leaves.size === 0;
  }

  /** A step that may have changed something, and has not ended and been told so. */
  get suspect(): StepScope | undefined {
    for (const [step, hasChanged] of this.#steps) if (hasChanged) return step;
    return undefined;
  }

  /** The leaf is being handed to a step, or else to the handler. */
  reach(leaf: Leaf, byStep: boolean): void {
    const watched = this.#leaves.get(leaf) ?? { isSettled: false };
    this.#leaves.set(leaf, watched);
    if (this.#steps.size === 0) return;
    if (byStep) settle(leaf, watched);
    else this.#release(leaf, watched);
  }

  /** The handler is about to be given an outcome, and may then change any of them. */
  beforeBurst(): void {
    if (this.#steps.size > 0) for (const [leaf, watched] of this.#leaves) this.#release(leaf, watched);
  }

  #release(leaf: Leaf, watched: Watched): void {
    this.#check(leaf, watched);
    watched.isSettled = false;
    if (this.#awaitsRest) return;
    this.#awaitsRest = true;
    const atRest = () => {
      this.#awaitsRest = false;
      if (this.#steps.size > 0) this.#settleAll();
    };
    // A tick that a microtask asks for comes after all the microtasks.
    asKernel(() => microtask(() => process.nextTick(atRest)));
  }

  #settleAll(): void {
    for (const [leaf, watched] of this.#leaves) settle(leaf, watched);
  }

  #check(leaf: Leaf, { contents, isSettled }: Watched): void {
    if (!isSettled || contents === undefined || holds(leaf, contents)) return;
    putBack(leaf, contents);
    for (const step of this.#steps.keys()) this.#steps.set(step, true);
  }

  begin(step: StepScope): void {
    for (const [leaf, watched] of this.#leaves) this.#check(leaf, watched);
    this.#settleAll();
    this.#steps.set(step, false);
  }

  /** Gives whether something was changed while the step ran. */
  end(step: StepScope): boolean {
    for (const [leaf, watched] of this.#leaves) this.#check(leaf, watched);
    const hasChanged = this.#steps.get(step) ?? false;
    this.#steps.delete(step);
    if (this.#steps.size === 0) for (const watched of this.#leaves.values()) watched.isSettled = false;
    return hasChanged;
  }
}

function settle(leaf: Leaf, watched: Watched): void {
  if (watched.isSettled) return;
  if (watched.contents === undefined || !holds(leaf, watched.contents)) watched.contents = contentsOf(leaf);
  watched.isSettled = true;
}
