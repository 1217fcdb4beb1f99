/**
 * The waits that a handler has left behind. Nobody races a single promise, so a race with only one that can be seen has
 * a hidden member, such as an async function. If the one in sight wins and the handler goes on to other calls, a wait
 * that began out of sight along with that race has probably lost. But the handler may have kept that member to await it
 * later, which cannot be seen either. So the wait counts as lost only while those other calls keep the handler busy.
 */
export class LeftBehind<Wait> {
  readonly waits = new Set<Wait>();
  /** Those whose race has just been won, until the handler makes its next call. */
  #beaten: Wait[] = [];
  /** The winner's key, and those of the calls that have followed from it; and those of them that are still open. */
  readonly #followed = new Set<string>();
  readonly #open = new Set<string>();

  /** Whether the handler may now be awaiting one of them. */
  get isIdle(): boolean {
    return this.waits.size > 0 && this.#open.size === 0;
  }

  beaten(wait: Wait): void {
    this.#beaten.push(wait);
  }

  /** `cause` is the call whose outcome the handler was given last. In a branch, the wait may be another branch's. */
  called(key: string, cause: string, isInBranch: () => boolean): void {
    const beaten = this.#beaten.splice(0);
    if (beaten.length > 0 && !isInBranch()) {
      for (const wait of beaten) this.waits.add(wait);
      this.#followed.add(cause);
    }
    if (!this.#followed.has(cause)) return;
    this.#followed.add(key);
    this.#open.add(key);
  }

  ended(key: string): void {
    this.#beaten = [];
    this.#open.delete(key);
  }

  /** They count as wanted again. */
  takeBack(): void {
    this.waits.clear();
    this.#followed.clear();
    this.#open.clear();
  }
}
