import { nameProblem, type OptionRules, quote } from "#core";
import type { CustomDriver } from "./driver.ts";
import type { DeviceGroup } from "./manifest.ts";

export type Bias = "none" | "pullup" | "pulldown";

export interface Safety<Value> {
  /** Taken at the start, on stop, when a hold lapses, and when the run that set it or the node fails. Default: `false` or 0. */
  safe?: Value;
  /** What the output does when its node starts again. Default: `safe`. */
  restart?: "restore" | "safe";
  /** Goes back to `safe` this long after the last command. */
  holdMs?: number;
  /** Drops a command that has not reached the pin this long after it was sent. Default: 60 s; `Infinity` lifts it. */
  expiresMs?: number;
}

/** What each kind of line is asked for with, beside its device's name. */
export interface LineSettings {
  gpioIn: { line: number; bias?: Bias; debounceMs?: number };
  gpioOut: { line: number } & Safety<boolean>;
  adc: { channel: number };
  dac: { channel: number } & Safety<number>;
  pwm: { channel: number; frequency: number } & Safety<number>;
  serial: object;
  camera: object;
  custom: { driver: CustomDriver };
}

export type LineKind = keyof LineSettings;

const SAFETY: OptionRules<Safety<never>> = { safe: "any", restart: "any", holdMs: "any", expiresMs: "any" };

/** `specProblems` checks the values. */
export const LINE_OPTIONS: { [Kind in LineKind]: OptionRules<LineSettings[Kind]> } = {
  gpioIn: { line: "any", bias: "any", debounceMs: "any" },
  gpioOut: { line: "any", ...SAFETY },
  adc: { channel: "any" },
  dac: { channel: "any", ...SAFETY },
  pwm: { channel: "any", frequency: "any", ...SAFETY },
  serial: {},
  camera: {},
  custom: { driver: "any" },
};

/** One thing that can be owned: a GPIO line, a channel, a serial port, a camera or a device with a user's driver. */
export type LineSpec<Kind extends LineKind = LineKind> = {
  [Each in Kind]: { kind: Each; device: string } & LineSettings[Each];
}[Kind];

export type OutputSpec = LineSpec<"gpioOut" | "dac" | "pwm">;

export const GROUP_OF = {
  gpioIn: "gpios",
  gpioOut: "gpios",
  adc: "adcs",
  dac: "dacs",
  pwm: "pwms",
  serial: "serials",
  camera: "cameras",
  custom: "custom",
} as const satisfies Record<LineKind, DeviceGroup>;

export const isOutput = (spec: LineSpec): spec is OutputSpec => ["gpioOut", "dac", "pwm"].includes(spec.kind);

export const indexOf = (spec: LineSpec): number | undefined =>
  "line" in spec ? spec.line : "channel" in spec ? spec.channel : undefined;

/** As people write it: `header:17`, or a port's bare name. */
export const nameOf = (spec: LineSpec): string => [spec.device, indexOf(spec) ?? []].flat().join(":");

/** The most that a timer can wait. */
const LONGEST_MS = 2 ** 31 - 1;

export const durationProblem = (name: string, ms: unknown): string | false =>
  ms !== undefined &&
  !(typeof ms === "number" && ms > 0 && ms <= LONGEST_MS) &&
  `${name} must be a number of milliseconds, above 0 and at most ${LONGEST_MS}`;

export const expiryProblem = (ms: unknown): string | false => ms !== Infinity && durationProblem("expiresMs", ms);

export const dutyProblem = (name: string, duty: unknown): string | false =>
  typeof duty === "number" && (duty < 0 || duty > 1) && `${name} must be a duty from 0 to 1, not ${duty}`;

/** No driver is given a duty outside 0 to 1, whoever asks for it. `pwm()` refuses such a duty before this. */
export const clamp = <Value>({ kind }: OutputSpec, value: Value): Value =>
  kind === "pwm" ? (Math.min(Math.max(Number(value), 0), 1) as Value) : value;

export const safeValueOf = (spec: OutputSpec): boolean | number =>
  clamp(spec, spec.safe ?? (spec.kind === "gpioOut" ? false : 0));

export function valueProblem(kind: LineKind, name: string, value: unknown): string | false {
  if (kind === "gpioOut" || kind === "gpioIn") return typeof value !== "boolean" && `${name} must be true or false`;
  return !Number.isFinite(value) && `${name} must be a finite number`;
}

const indexProblem = (name: string, index: unknown) =>
  !(Number.isSafeInteger(index) && Number(index) >= 0) && `${name} must be a whole number, at least 0`;

export function specProblems(spec: LineSpec): string[] {
  const badDevice = nameProblem(spec.device);
  const problems = [badDevice !== undefined && `device ${badDevice}`];
  if (spec.kind === "gpioIn" || spec.kind === "gpioOut") problems.push(indexProblem("line", spec.line));
  else if (spec.kind === "adc" || isOutput(spec)) problems.push(indexProblem("channel", spec.channel));
  if (spec.kind === "gpioIn") {
    problems.push(
      ![undefined, "none", "pullup", "pulldown"].includes(spec.bias) && "bias must be none, pullup or pulldown",
      spec.debounceMs !== 0 && durationProblem("debounceMs", spec.debounceMs),
    );
  }
  if (spec.kind === "pwm") {
    const { frequency } = spec;
    problems.push(!(Number.isFinite(frequency) && frequency > 0 && frequency <= 1e9) && "frequency must be above 0 Hz");
  }
  if (isOutput(spec)) {
    problems.push(
      spec.safe !== undefined && valueProblem(spec.kind, "safe", spec.safe),
      ![undefined, "restore", "safe"].includes(spec.restart) &&
        `restart must be ${quote("restore")} or ${quote("safe")}`,
      durationProblem("holdMs", spec.holdMs),
      expiryProblem(spec.expiresMs),
    );
  }
  return problems.filter((problem) => problem !== false);
}
