import { messageOf, TroupeError } from "../errors.ts";
import type { ExecutorSpec } from "../graph/executor.ts";
import { quote } from "../names.ts";
import { diff } from "../state/diff.ts";
import { asRead, createDraft, type DraftHooks } from "../state/draft.ts";
import { guardInstance, leavesIn } from "../state/guard.ts";
import type { Patch } from "../state/patch.ts";
import { asBuffer, copyOf, NO_LIMITS, pack, VALUE_LIMITS } from "../values/codec.ts";
import { isObject } from "../values/plain.ts";
import type { ActorMemory } from "./protocol.ts";
import { currentStep } from "./step-scope.ts";
import { UnguardedState } from "./unguarded-state.ts";

/** The list of patches, and each patch, wrap the values in them. */
const WRAPPING = 2;

export const changedInStep = (step: string): TroupeError =>
  new TroupeError(
    "INSIDE_STEP",
    `The step ${quote(step)} changed ctx.state, which replay would not repeat. Return the value and change the state afterwards.`,
  );

/** An actor's state as one turn sees it, and the patches that the turn makes to it. */
export class TurnState {
  readonly unguarded = new UnguardedState();
  /** The containers that the handler has put in, once their leaves have been found. */
  #searched: WeakSet<object> | undefined;
  #value: unknown;
  readonly #what: string;
  #committed = false;

  constructor(
    private readonly spec: ExecutorSpec,
    private readonly memory: ActorMemory,
  ) {
    this.#what = `state of ${quote(spec.id)}`;
  }

  /** Whether only its snapshots show what a step does. State with `dispose` is alive, like a machine, and changes by itself. */
  get isOpaque(): boolean {
    return this.spec.snapshot !== undefined && !this.spec.dispose;
  }

  async snapshotBytes(): Promise<Buffer> {
    return asBuffer(pack(await this.spec.snapshot?.(this.#value), "state", NO_LIMITS));
  }

  readonly #guard = (): void => {
    const step = currentStep();
    if (step?.turn.state === this) throw changedInStep(step.name);
    if (!this.#committed) return;
    const problem = `The ${this.#what} was changed after its handler had ended, and that cannot be stored. Await the work that changes it.`;
    throw new TroupeError("UNSTORABLE_VALUE", problem);
  };

  readonly #hooks: DraftHooks = {
    beforeWrite: (...values) => {
      this.#guard();
      for (const value of values) {
        if (!isObject(value)) continue;
        for (const leaf of leavesIn(value, (this.#searched ??= new WeakSet()))) this.unguarded.reach(leaf, false);
      }
    },
    onLeaf: (leaf) => this.unguarded.reach(leaf, currentStep()?.turn.state === this),
    // Outside a step the handler gets back the very object that it put in.
    onAdded: (value) => (currentStep() ? guardInstance(value, this.#hooks) : value),
  };

  /** Gives the reason if this code cannot take the stored state. */
  async open(): Promise<string | undefined> {
    const { spec, memory } = this;
    if (!spec.restore) {
      const base = memory.version > 0 ? memory.saved : copyOf(spec.state?.(), this.#what);
      this.#value = createDraft(base, this.#hooks);
      return undefined;
    }
    if (!memory.live && memory.version > 0) {
      let saved = copyOf(memory.saved, this.#what);
      try {
        if (spec.chart) saved = await spec.chart.accept(saved);
      } catch (error) {
        return messageOf(error).toWellFormed();
      }
      memory.live = { state: await spec.restore(saved) };
    }
    this.#value = (memory.live ??= { state: spec.state?.() }).state;
    return undefined;
  }

  get value(): unknown {
    if (!this.spec.restore) return asRead(this.#value, this.#hooks);
    if (!currentStep()) return this.#value;
    return guardInstance(this.#value, this.spec.dispose ? { beforeWrite: this.#guard } : this.#hooks);
  }

  set value(value: unknown) {
    this.#hooks.beforeWrite(this.spec.restore ? undefined : value);
    this.#value = value;
    if (this.memory.live) this.memory.live.state = value;
  }

  /** The encoded patches, or nothing if the state is as it was. */
  async changes(): Promise<Uint8Array | undefined> {
    const { spec, memory } = this;
    const { suspect } = this.unguarded;
    if (suspect) throw changedInStep(suspect.name);
    const next = spec.snapshot ? await spec.snapshot(this.#value) : this.#value;
    const patches: Patch[] = memory.version > 0 ? diff(memory.saved, next) : [["set", [], next]];
    this.#committed = true;
    if (patches.length === 0) return undefined;

    const packWithin = (depth: number) => pack(patches, this.#what, { ...VALUE_LIMITS, depth: depth + WRAPPING });
    const longestPath = patches.reduce((longest, [, path]) => Math.max(longest, path.length), 0);
    try {
      return packWithin(VALUE_LIMITS.depth - longestPath);
    } catch {
      // Only the whole state tells whether it is really too deep, and it names any other fault by its path in the state.
      pack(next, this.#what, { ...NO_LIMITS, depth: VALUE_LIMITS.depth });
      return packWithin(VALUE_LIMITS.depth + 1);
    }
  }
}
