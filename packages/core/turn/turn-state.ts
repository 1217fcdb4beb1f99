import { TroupeError } from "../errors.ts";
import type { ExecutorSpec } from "../graph/executor.ts";
import { quote } from "../names.ts";
import { diff } from "../state/diff.ts";
import { createDraft, guardInstance } from "../state/draft.ts";
import type { Patch } from "../state/patch.ts";
import { copyOf, pack, VALUE_LIMITS } from "../values/codec.ts";
import type { ActorMemory } from "./protocol.ts";
import { currentStep } from "./step-scope.ts";

/** The list of patches, and each patch, wrap the values in them. */
const PATCH_LIMITS = { ...VALUE_LIMITS, depth: VALUE_LIMITS.depth + 3 };

/** An actor's state as one turn sees it, and the patches that the turn makes to it. */
export class TurnState {
  #value: unknown;
  readonly #what: string;

  constructor(
    private readonly spec: ExecutorSpec,
    private readonly memory: ActorMemory,
  ) {
    this.#what = `state of ${quote(spec.id)}`;
  }

  readonly #guard = (): void => {
    const step = currentStep();
    if (step?.turn.state !== this) return;
    throw new TroupeError(
      "INSIDE_STEP",
      `The step ${quote(step.name)} changed ctx.state, which replay would not repeat. Return the value and change the state afterwards.`,
    );
  };

  async open(): Promise<void> {
    const { spec, memory } = this;
    if (!spec.restore) {
      this.#value = createDraft(memory.version > 0 ? memory.saved : copyOf(spec.state?.(), this.#what), this.#guard);
      return;
    }
    memory.live ??= {
      state: memory.version > 0 ? await spec.restore(copyOf(memory.saved, this.#what)) : spec.state?.(),
    };
    this.#value = memory.live.state;
  }

  get value(): unknown {
    return this.spec.restore && currentStep() ? guardInstance(this.#value, this.#guard) : this.#value;
  }

  set value(value: unknown) {
    this.#guard();
    this.#value = value;
    if (this.memory.live) this.memory.live.state = value;
  }

  /** The encoded patches, or nothing if the state is as it was. */
  async changes(): Promise<Uint8Array | undefined> {
    const { spec, memory } = this;
    const next = spec.snapshot ? await spec.snapshot(this.#value) : this.#value;
    const patches: Patch[] = memory.version > 0 ? diff(memory.saved, next) : [["set", [], next]];
    if (patches.length === 0) return undefined;
    try {
      return pack(patches, this.#what, PATCH_LIMITS);
    } catch (error) {
      // Encoding the whole state meets the same fault, and names it by its path in the state.
      pack(next, this.#what);
      throw error;
    }
  }
}
