import {
  describePlace,
  emptyQueue,
  type ErrorInfo,
  homeOf,
  isAtHome,
  type LimitKeys,
  type MemberShape,
  type Place,
  quote,
  type RunState,
  sizeOf,
} from "#core";
import type { Limiter } from "../cluster/limiter.ts";
import { BEATS_PER_LEASE } from "../environment.ts";
import type { NodeParts } from "./context.ts";

/** A free slot, a permit of `concurrency` or `rate`, or any node that meets its `place`. */
export type Shortage = "slots" | "limit" | "place";

/** What all of a lane's tasks wait for, besides a slot. */
interface Needs {
  /** The one node that can take them. */
  pin?: string;
  /** Their executor, if it has a place or a limit. */
  shape?: MemberShape;
  /** With limits for each key: theirs, or nothing while a worker has yet to find them. */
  limitKeys?: LimitKeys;
  /** Whether they go on after a wait, which a rate does not count. */
  resuming?: boolean;
}

/** Those of a run's ready tasks that wait for the same thing, so that they hold up no others. */
export class Lane {
  readonly tasks = emptyQueue<number>();
  #homelessBeats = 0;
  /** Where their place is, if no live node of this domain meets it. */
  #whereabouts: "asked" | "here" | "abroad" | undefined;
  #rivalry: "asked" | "none" | ErrorInfo | undefined;

  constructor(
    private readonly node: NodeParts,
    private readonly state: RunState,
    /** Empty for the tasks that any node can take at any time. */
    readonly key: string,
    readonly needs: Needs,
    /** Told when it has learnt which domain their place is in. */
    private readonly onLocated: () => void,
  ) {}

  get size(): number {
    return sizeOf(this.tasks);
  }

  get place(): Place | undefined {
    return this.needs.shape?.place;
  }

  /** The free slots that its tasks could take. */
  get room(): number {
    return this.node.peers.room(this.state.signature, this.place, this.needs.pin);
  }

  get #homeless(): boolean {
    return this.place !== undefined && this.node.peers.hosting(this.state.signature, this.place).length === 0;
  }

  /** Their executor, if they need a permit of its limits. */
  get limited(): MemberShape | undefined {
    const { shape, limitKeys } = this.needs;
    const hasLimit = (shape?.concurrency ?? shape?.rate) !== undefined;
    return hasLimit && (limitKeys ?? !shape?.limitsByKey) ? shape : undefined;
  }

  get shortage(): Shortage {
    if (this.#homeless) return "place";
    return this.limited && this.room > 0 ? "limit" : "slots";
  }

  /** The rate that each of its tasks spends. */
  get rate(): Limiter | undefined {
    const { limited, needs } = this;
    return limited && !needs.resuming ? this.node.limiters.rateOf(limited, needs.limitKeys) : undefined;
  }

  /** Gives whether it has all that it needs for one task. A rate is asked only for what can start, since it is spent. */
  wantPermits(count: number): boolean {
    const { limited } = this;
    if (!limited) return count > 0;
    const limiters = [this.node.limiters.concurrencyOf(limited, this.needs.limitKeys), this.rate];
    let usable = count > 0 && this.needs.limitKeys && !this.#mayAsk(limiters) ? 0 : count;
    for (const limiter of limiters) {
      if (limiter) usable = limiter.want(this, usable) ? Math.min(usable, limiter.spare) : 0;
    }
    return usable > 0;
  }

  /** With many keys and few slots, only as many ask as could start. The others would spend permits that they cannot use. */
  #mayAsk(limiters: (Limiter | undefined)[]): boolean {
    const { asked } = this.node.dispatcher;
    const [own] = limiters.filter((limiter) => limiter !== undefined).slice(-1);
    if (!own || asked.has(own) || own.spare > 0 || limiters.some((limiter) => limiter?.isExhausted)) return true;
    return asked.size < this.room && asked.add(own).has(own);
  }

  /** The error, if their executor has a state or a device and several domains meet its place. The first call finds out. */
  rivalry(): "asked" | "none" | ErrorInfo {
    if (this.#rivalry) return this.#rivalry;
    const { state, place } = this;
    const { domains } = this.node.env;
    const { id = "", stateful } = this.needs.shape ?? {};
    const isExempt = state.residentOn !== undefined || (state.shape.keyed && id === state.shape.start);
    if (!domains || !place || isExempt || isAtHome(state, place) || !(stateful ?? place.device))
      return (this.#rivalry = "none");
    domains.routes.rivalry(place, id).then(
      (error) => {
        this.#rivalry = error ?? "none";
        this.onLocated();
      },
      () => (this.#rivalry = undefined),
    );
    return (this.#rivalry = "asked");
  }

  /** Whether its place is known to be in another domain. The first call finds out. */
  isAbroad(): boolean {
    if (!this.#homeless) return false;
    if (!this.#whereabouts) this.#locate();
    return this.#whereabouts === "abroad";
  }

  #locate(): void {
    const { domains } = this.node.env;
    const home = homeOf(this.state);
    const { place } = this;
    if (!domains || !place || this.#homelessBeats % BEATS_PER_LEASE > 1) return;
    this.#whereabouts = "asked";
    // A run with a home cannot wait for a link to learn what lies beyond it.
    const finding = home === undefined ? domains.routes.discover(place) : domains.routes.known(place);
    const isAbroad = (domain: string | undefined) =>
      domain === undefined ? home !== undefined : domain !== domains.own;
    void finding
      .then(isAbroad, () => false)
      .then((abroad) => {
        this.#whereabouts = abroad ? "abroad" : "here";
        if (abroad) this.onLocated();
      });
  }

  beat(): void {
    const { shape } = this.needs;
    this.#homelessBeats = this.#homeless ? this.#homelessBeats + 1 : 0;
    if (this.#whereabouts === "here") this.#locate();
    if (!shape?.place || this.#homelessBeats !== BEATS_PER_LEASE) return;
    this.node.env.logger().warn({ run: this.state.id }, `${quote(shape.id)} waits for ${describePlace(shape.place)}.`);
  }
}
