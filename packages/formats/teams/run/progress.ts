import type { Context } from "#core";
import { addUsage, type ModelUsage, NO_USAGE } from "#models";
import { announce, type StepChange, type TeamStep, timeOf, tokensOf, usageOf } from "./record.ts";

/** Keeps one step's record, and tells of each change of its phase. */
export class Progress {
  #record: TeamStep;
  /** Of the work since the last success, which the next event reports. */
  #usage = NO_USAGE;
  #since: number | undefined;

  constructor(
    private readonly ctx: Context,
    private readonly team: string,
    readonly key: string,
    known: Pick<TeamStep, "name" | "delegatedBy">,
  ) {
    this.#record = { ...known, phase: "Pending", output: "" };
  }

  get record(): TeamStep {
    return this.#record;
  }

  /** A field that is given as `undefined` is removed. It is stored with the next change of phase. */
  note(fields: Partial<TeamStep>): void {
    const entries = Object.entries<unknown>({ ...this.#record, ...fields }).filter(([, value]) => value !== undefined);
    this.#record = Object.fromEntries(entries) as unknown as TeamStep;
  }

  readonly spend = (usage: ModelUsage): void => {
    const total = addUsage(usageOf(this.#record), usage);
    this.#usage = addUsage(this.#usage, usage);
    this.note({ tokenUsage: tokensOf(total), costUSD: total.costUsd });
  };

  save(fields: Partial<TeamStep>): void {
    this.note(fields);
    this.ctx.shared.merge("steps", { [this.key]: this.#record });
  }

  #announce(phase: StepChange["phase"], fields: Partial<StepChange> = {}): void {
    const { name, validationAttempts = 0 } = this.#record;
    announce(this.ctx, { team: this.team, step: name, phase, retryCount: validationAttempts, ...fields });
  }

  #spent(now: number): Partial<StepChange> {
    return { tokens: tokensOf(this.#usage), costUSD: this.#usage.costUsd, elapsed: now - (this.#since ?? now) };
  }

  start(): void {
    const now = this.ctx.now();
    this.#since ??= now;
    const startTime = this.#record.startTime ?? timeOf(now);
    this.save({ phase: "Running", taskID: this.ctx.uuid(), startTime, completionTime: undefined });
    this.#announce("Running");
  }

  retry(reason: string): void {
    this.#announce("Pending", { err: reason });
  }

  /** Stores nothing yet, since a loop may send the step round again. */
  succeed(fields: Partial<TeamStep>, validated = false): void {
    const now = this.ctx.now();
    this.note({ ...fields, phase: "Succeeded", completionTime: timeOf(now) });
    this.#announce("Succeeded", { ...this.#spent(now), output: fields.rawOutput ?? fields.output ?? "", validated });
    [this.#usage, this.#since] = [NO_USAGE, undefined];
  }

  fail(message: string): void {
    const now = this.ctx.now();
    this.save({ phase: "Failed", message, completionTime: timeOf(now) });
    this.#announce("Failed", { ...this.#spent(now), err: message });
  }
}
