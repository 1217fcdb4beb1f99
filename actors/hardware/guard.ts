import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { type Logger, messageOf } from "#core";

/** A node that has not run for this long is frozen. */
const FROZEN_MS = 5000;
const BEAT_MS = 1000;
/** A healthy node ends its own holds. The guard waits this much longer before it steps in. */
const HOLD_GRACE_MS = 500;

/**
 * Each line of its input is a plan, such as `pause 5; echo 0 > pin`, which it starts in place of the last one. So a plan
 * takes effect only if the node stops sending them. When the input closes the node has died, and the last plan is
 * carried out with no pauses. It is a shell, since a second Node process would take 40 MiB.
 */
const GUARD = `
trap '' HUP INT TERM PIPE
newline='
'
plan= timer=
pause() { sleep "$1" & trap 'kill -s KILL $!; wait; exit' USR1; wait $!; trap exit USR1; }
stop() { [ -z "$timer" ] || kill -s USR1 "$timer"; wait; timer=; }
while read -r next; do
  stop
  plan=$next
  [ -z "$plan" ] || { eval "$plan" & timer=$!; }
done
stop
pause() { :; }
eval "$plan"`;

/** One word of a guard's command, which has to fit on a line. */
export const shellWord = (text: string | number): string =>
  `'${String(text).replaceAll("'", `'\\''`).replaceAll("\n", `'"$newline"'`)}'`;

export const writeCommand = (path: string, value: number): string =>
  `printf %s ${shellWord(value)} >${shellWord(path)}`;

/** An output that may be away from its safe value. */
export interface Guarded {
  /** A shell command that gives the pin its safe value. A simulated pin has none, and dies with its node. */
  safeCommand: string | undefined;
  /** When its hold lapses, by `performance.now()`. */
  holdUntil: number | undefined;
  /** The node was frozen, and runs again. */
  thawed(): void;
  /** The guard has run a safe command, so the pin may not show what the node last gave it. */
  overridden(): void;
}

/** Takes a node's outputs to their safe values when the node cannot: it has been killed, or is frozen. */
export class Guard {
  readonly #outputs = new Set<Guarded>();
  #child: ChildProcessByStdio<Writable, Readable, null> | undefined;
  #beat: NodeJS.Timeout | undefined;
  #beatAt = 0;
  #plan = "";

  constructor(private readonly logger: () => Logger) {}

  /** Call it before the pin leaves its safe value, and when the output's command or hold has changed. */
  watch(output: Guarded): void {
    if (this.#outputs.size === 0) this.#beatAt = performance.now();
    this.#outputs.add(output);
    this.#beat ??= setInterval(() => this.#beatOnce(), BEAT_MS).unref();
    const plan = this.#makePlan();
    const endsHold = (output.holdUntil ?? Infinity) + HOLD_GRACE_MS < performance.now() + FROZEN_MS;
    if (plan !== this.#plan || endsHold) this.#send(plan);
  }

  unwatch(output: Guarded): void {
    if (!this.#outputs.delete(output)) return;
    this.#renew();
    if (this.#outputs.size > 0) return;
    clearInterval(this.#beat);
    this.#beat = undefined;
  }

  /** Tells the outputs if the node has been frozen. Call it before trusting what a pin was last given. */
  noticeFreeze(): void {
    if (performance.now() - this.#beatAt < FROZEN_MS) return;
    this.#beatAt = performance.now();
    for (const output of [...this.#outputs]) output.thawed();
  }

  close(): void {
    clearInterval(this.#beat);
    this.#outputs.clear();
    this.#child?.stdin.end();
    this.#child = undefined;
  }

  #beatOnce(): void {
    this.noticeFreeze();
    this.#beatAt = performance.now();
    this.#renew();
  }

  #renew(): void {
    try {
      this.#send(this.#makePlan());
    } catch (error) {
      this.logger().error(messageOf(error));
    }
  }

  #makePlan(): string {
    const now = performance.now();
    const actions = [...this.#outputs].flatMap(({ safeCommand, holdUntil = Infinity }) =>
      safeCommand ? [{ safeCommand, inMs: Math.min(Math.max(holdUntil - now, 0) + HOLD_GRACE_MS, FROZEN_MS) }] : [],
    );
    const steps = actions
      .sort((a, b) => a.inMs - b.inMs)
      .map(({ safeCommand, inMs }, index) => {
        const pauseMs = inMs - (actions[index - 1]?.inMs ?? 0);
        return `${pauseMs > 0 ? `pause ${(pauseMs / 1000).toFixed(3)}; ` : ""}${safeCommand}; echo`;
      });
    return steps.join("; ");
  }

  #send(plan: string): void {
    if (plan !== "" || this.#plan !== "") (this.#child ??= this.#start()).stdin.write(`${plan}\n`);
    this.#plan = plan;
  }

  #start(): ChildProcessByStdio<Writable, Readable, null> {
    // In a group of its own, so that a signal that stops or kills the node's group spares it.
    const child = spawn("/bin/sh", ["-c", GUARD, "troupe-output-guard"], {
      detached: true,
      env: { ...process.env, PATH: `${process.env.PATH ?? "/bin"}:/usr/bin:/bin` },
      stdio: ["pipe", "pipe", "ignore"],
    });
    child.on("error", () => undefined).unref();
    if (child.pid === undefined) throw new Error("The guard of the outputs cannot start: /bin/sh did not run.");
    for (const pipe of [child.stdin, child.stdout]) (pipe as Socket).on("error", () => undefined).unref();
    child.stdout.on("data", () => {
      this.noticeFreeze();
      for (const output of [...this.#outputs]) output.overridden();
    });
    child.on("exit", () => {
      if (this.#child !== child) return;
      this.#child = undefined;
      this.#plan = "";
    });
    return child;
  }
}
