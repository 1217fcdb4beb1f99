import type { Logger } from "#core";

const REPORT_EVERY_MS = 10_000;

/** Counts each kind of problem, and logs it at once and then at most every ten seconds, so that a flood cannot fill the log. */
export class ProblemCounter<Name extends string> {
  readonly counts: Partial<Record<Name, number>> = {};
  readonly #quietUntil = new Map<Name, number>();

  constructor(
    private readonly log: Logger,
    private readonly changed: () => void = () => undefined,
  ) {}

  count(name: Name, message: string): void {
    const count = (this.counts[name] = (this.counts[name] ?? 0) + 1);
    this.changed();
    const now = performance.now();
    if (now < (this.#quietUntil.get(name) ?? 0)) return;
    this.#quietUntil.set(name, now + REPORT_EVERY_MS);
    this.log.warn({ [name]: count }, message);
  }
}
