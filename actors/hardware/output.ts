import { isDeepStrictEqual } from "node:util";
import { type Cancel, messageOf, quote, type Requester, type RunWatcher, TroupeError } from "#core";
import { SerialQueue } from "#io";
import type { Activity } from "./activity.ts";
import { isKnownToHaveFailed } from "./commands.ts";
import type { OutputEvents, Writer } from "./driver.ts";
import type { Guard, Guarded } from "./guard.ts";
import { Link } from "./link.ts";
import { type OutputMemory, recall, type Remembered } from "./output-memory.ts";
import { clamp, durationProblem, type OutputSpec, safeValueOf, valueProblem } from "./specs.ts";

export interface WriteOptions {
  /** In place of the output's own. */
  holdMs?: number;
  /** The command is dropped if the pin cannot be driven before this time, in milliseconds since 1970. */
  expiresAt?: number;
  /** The output goes safe if this run fails or is cancelled before the next command. */
  requester?: Requester;
}

export interface OutputParts {
  activity: Activity;
  spec: OutputSpec;
  memory: OutputMemory;
  guard: Guard;
  runs: RunWatcher;
}

/** Why an output goes safe with no command, and what the log says of it. */
const REASONS = {
  lapsed: "was not renewed",
  abandoned: "was set by a run that has failed or been cancelled",
  frozen: "was set before the node froze",
};

const exitHandlers = new Set<() => void>();

function goSafeAtExit(): void {
  for (const handler of exitHandlers) {
    try {
      handler();
    } catch {
      // The other outputs must still go safe, and the guard tries this one again.
    }
  }
}

/** An output that is never left without a known value. */
export class Output<Value extends boolean | number> {
  readonly #link: Link<Writer<Value>>;
  readonly #safe: Value;
  /** What the pin shows, or will once it has been reopened. */
  #value: Value;
  #hold: NodeJS.Timeout | undefined;
  #watched: { requester: Requester; stop: Cancel } | undefined;
  #commands = 0;
  readonly #saves = new SerialQueue();
  #saving: Promise<unknown> = Promise.resolve();
  #closing = false;
  /** For an uncaught error, or a program that ends without closing its node. */
  readonly #onExit = () => this.#link.connection?.writeNow?.(this.#safe);
  #isGuarded = false;
  readonly #guarded: Guarded = {
    safeCommand: undefined,
    holdUntil: undefined,
    thawed: () =>
      void this.#resumeAfterFreeze().catch((error: unknown) => this.parts.activity.log.error(messageOf(error))),
    overridden: () => void this.#link.use((pin) => pin.write(this.#dueValue)).catch(() => undefined),
  };

  constructor(
    private readonly parts: OutputParts,
    connect: (events: OutputEvents, first: Value) => Promise<Writer<Value>>,
  ) {
    const { activity, spec, guard } = parts;
    this.#value = this.#safe = safeValueOf(spec) as Value;
    const safeCommand = (command: string) => {
      this.#guarded.safeCommand = command;
      if (this.#isGuarded) guard.watch(this.#guarded);
    };
    this.#link = new Link(activity, (lost) => {
      guard.noticeFreeze();
      return connect({ lost, safeCommand }, this.#dueValue);
    });
  }

  /** After a short freeze, the guard may have ended a hold whose timer has yet to run here. */
  get #dueValue(): Value {
    return (this.#guarded.holdUntil ?? Infinity) <= performance.now() ? this.#safe : this.#value;
  }

  async open(): Promise<void> {
    const last = await this.#recall();
    if (last) this.#value = last.value as Value;
    this.#setGuarded(this.#value !== this.#safe);
    await this.#link.open().catch((error: unknown) => {
      this.#setGuarded(false);
      throw error;
    });
    if (exitHandlers.size === 0) process.on("exit", goSafeAtExit);
    exitHandlers.add(this.#onExit);
    this.parts.activity.changed(this.#value, last ? "restored" : "start");
    this.#follow(last ?? { value: this.#safe });
  }

  /** Gives whether the command was carried out, which it is not once it has expired. */
  async write(wanted: Value, options: WriteOptions = {}): Promise<boolean> {
    const { activity, spec, guard } = this.parts;
    const { holdMs = spec.holdMs, expiresAt = Infinity, requester } = options;
    const problem = valueProblem(spec.kind, "the value", wanted) || durationProblem("holdMs", holdMs);
    if (problem) throw new TroupeError("INVALID_ARGUMENT", `Cannot set ${quote(activity.name)}: ${problem}.`);
    if (this.#closing) throw new TroupeError("CLOSED", `${quote(activity.name)} has been released.`);
    const value = clamp(spec, wanted);
    const isLive = () => Date.now() < expiresAt;
    guard.noticeFreeze();

    const drive = async (pin: Writer<Value>) => {
      const from = Date.now();
      const hold = holdMs && { hold: { from, until: from + holdMs } };
      const command = { value, ...(value !== this.#safe && { ...hold, requester }) };
      await this.#drive(pin, command, "command");
      this.#remember(command);
      return true;
    };
    const driven =
      isLive() &&
      (await this.#link
        .use((pin) => isLive() && drive(pin))
        .catch((error: unknown) => {
          // A command to go safe is remembered even if it failed: the device must not come back at its old value.
          if (value === this.#safe) this.#remember({ value: (this.#value = value) });
          throw error;
        }));
    if (driven) await this.#saving;
    else activity.problems.count("expired", `A command for ${quote(activity.name)} came too late, and is dropped.`);
    return driven;
  }

  /** Leaves the pin at its safe value. With `forget`, the next owner does not restore the last command. */
  async close(forget = false): Promise<void> {
    this.#closing = true;
    await this.#goSafe("stop");
    this.#follow({ value: this.#safe });
    await this.#link.close();
    if (exitHandlers.delete(this.#onExit) && exitHandlers.size === 0) process.off("exit", goSafeAtExit);
    if (forget) this.#remember(undefined);
    await this.#saves.settled();
  }

  async #drive(pin: Writer<Value>, command: Remembered, cause: string): Promise<void> {
    const value = command.value as Value;
    this.#commands++;
    // The guard hears of it first, since the node may die or freeze the moment that the pin is set.
    const { holdUntil } = this.#guarded;
    if (command.hold) this.#guarded.holdUntil = performance.now() + command.hold.until - Date.now();
    if (value !== this.#safe) this.#setGuarded(true);
    await pin.write(value).catch((error: unknown) => {
      this.#guarded.holdUntil = holdUntil;
      throw error;
    });
    this.#value = value;
    this.parts.activity.changed(value, cause);
    this.#follow(command);
  }

  /** Sets up what takes the pin back from this command: its hold, the watch on its run, and the guard. */
  #follow({ value, hold, requester }: Remembered): void {
    const leftMs = hold && hold.until - Date.now();
    clearTimeout(this.#hold);
    const lapse = () => void this.#goSafe("lapsed", () => this.#hold === timer);
    const timer = (this.#hold = leftMs === undefined ? undefined : setTimeout(lapse, leftMs).unref());
    this.#guarded.holdUntil = leftMs === undefined ? undefined : performance.now() + leftMs;
    this.#setGuarded(value !== this.#safe);

    if (isDeepStrictEqual(requester, this.#watched?.requester)) return;
    this.#watched?.stop();
    const isLast = () => isDeepStrictEqual(requester, this.#watched?.requester);
    const abandon = () => void this.#goSafe("abandoned", isLast);
    this.#watched = requester && { requester, stop: this.parts.runs.onFailure(requester, abandon) };
  }

  #setGuarded(isGuarded: boolean): void {
    this.#isGuarded = isGuarded;
    if (isGuarded) this.parts.guard.watch(this.#guarded);
    else this.parts.guard.unwatch(this.#guarded);
  }

  /** `isDue` is asked in turn with the commands, since one that is under way may take the last one's place. */
  async #goSafe(cause: "stop" | keyof typeof REASONS, isDue = () => true): Promise<void> {
    const { name, log, problems } = this.parts.activity;
    await this.#link.between(() => {
      if (!isDue()) return;
      this.#value = this.#safe;
      this.#guarded.holdUntil = undefined;
      if (cause === "abandoned") this.#remember(undefined);
      if (cause !== "stop") problems.count(cause, `${quote(name)} ${REASONS[cause]}, and goes to its safe value.`);
    });
    try {
      await this.#link.use(async (pin) => {
        if (!isDue()) return;
        await pin.write(this.#safe);
        this.#value = this.#safe;
        this.parts.activity.changed(this.#safe, cause);
        this.#follow({ value: this.#safe });
      });
    } catch (error) {
      log.error(`${quote(name)} could not be given its safe value: ${messageOf(error)}`);
    }
  }

  /** The guard has made the pin safe. The output goes on as after a restart, unless a command comes first. */
  async #resumeAfterFreeze(): Promise<void> {
    const commands = this.#commands;
    const isUntouched = () => this.#commands === commands && !this.#closing;
    this.#value = this.#safe;
    await this.#goSafe("frozen", isUntouched);
    await this.#saving;
    const last = await this.#recall();
    if (last && isUntouched())
      await this.#link.use((pin) => (isUntouched() ? this.#drive(pin, last, "restored") : undefined));
  }

  #remember(command: Remembered | undefined): void {
    if (this.parts.spec.restart !== "restore") return;
    this.#saving = this.#saves.run(() => this.parts.memory.save(command));
  }

  /** The command to restore, unless its run has failed or been cancelled since. */
  async #recall(): Promise<Remembered | undefined> {
    const { spec, memory, runs } = this.parts;
    const last = spec.restart === "restore" ? await recall(memory, spec) : undefined;
    return last?.requester && (await isKnownToHaveFailed(runs, last.requester)) ? undefined : last;
  }
}
