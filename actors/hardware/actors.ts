import {
  checkOptions,
  type Context,
  type Executor,
  executor,
  isPlain,
  omitRules,
  type OptionRules,
  type Place,
  PLACE_OPTIONS,
  quote,
  RETRY_OPTIONS,
  type RetryPolicy,
  type Schema,
  TroupeError,
} from "#core";
import { expiryOf, isAbandoned, termsOf } from "./commands.ts";
import { devices } from "./devices.ts";
import type { FrameSize } from "./driver.ts";
import { type Lines, sizeProblem } from "./lines.ts";
import { needing, toNeed } from "./needs.ts";
import {
  durationProblem,
  dutyProblem,
  expiryProblem,
  LINE_OPTIONS,
  type LineKind,
  type LineSettings,
  type LineSpec,
  nameOf,
  type OutputSpec,
  safeValueOf,
  valueProblem,
} from "./specs.ts";

export interface DeviceActorOptions {
  id: string;
  /** Its name in the manifest. */
  device: string;
  /** Chooses among several nodes that have a device of this name. */
  place?: Omit<Place, "device">;
  retry?: RetryPolicy;
  timeoutMs?: number;
}

export type DeviceOptions<Kind extends LineKind> = DeviceActorOptions & LineSettings[Kind];

export type OutputOptions<Kind extends "gpioOut" | "dac" | "pwm"> = DeviceOptions<Kind>;

/** A value alone, or with limits that take the place of the output's own. */
export type OutputCommand<Value> = Value | { value: Value; holdMs?: number; expiresMs?: number };

export const DEVICE_PLACE_OPTIONS = omitRules(PLACE_OPTIONS, "device");

export const DEVICE_OPTIONS: OptionRules<DeviceActorOptions> = {
  id: "any",
  device: "any",
  place: DEVICE_PLACE_OPTIONS,
  retry: RETRY_OPTIONS,
  timeoutMs: "number",
};

/** Checks the option names of a factory such as `gpioOut()`. `own` are those beside the device's and the line's. */
export function checkNames<Kind extends LineKind, Options extends DeviceActorOptions>(
  maker: string,
  kind: Kind,
  options: Options,
  own: NoInfer<OptionRules<Omit<Options, keyof DeviceOptions<Kind>>>>,
): void {
  checkOptions(`${maker}()`, options, { ...DEVICE_OPTIONS, ...LINE_OPTIONS[kind], ...own });
}

/** The line that a factory's options name. */
export function specOf<Kind extends LineKind>(kind: Kind, device: string, options: object) {
  const settings = Object.keys(LINE_OPTIONS[kind]).map((name) => [name, (options as Record<string, unknown>)[name]]);
  return { ...Object.fromEntries(settings), kind, device } as { kind: Kind } & LineSpec<Kind>;
}

/** `line` claims it, which is an effect: call it inside a step. */
type Work<Kind extends LineKind, In, Out> = (
  message: In,
  ctx: Context,
  line: () => Promise<Lines[Kind]>,
) => Promise<Out | undefined>;

interface Making<Kind extends LineKind, In> {
  maker: string;
  kind: Kind;
  problems?: (string | false)[];
  input?: Schema<In>;
}

export function deviceActor<Kind extends LineKind, In, Out>(
  { maker, kind, problems = [], input }: Making<Kind, In>,
  options: DeviceActorOptions,
  work: Work<Kind, In, Out>,
): Executor<In, Out> {
  const { id, device, place, retry, timeoutMs } = options;
  const spec = specOf(kind, device, options);
  const need = toNeed(maker, { spec: spec as LineSpec, owner: id, place: { ...place, device } }, ...problems);
  const execute = (message: In, ctx: Context) => work(message, ctx, () => ctx.service(devices).claim(spec, id));
  // With state it takes one message at a time, so commands reach the pin in the order in which they were sent.
  const actor = executor({
    id,
    input,
    place: need.place,
    retry,
    timeoutMs,
    state: () => ({}),
    execute: needing(need, execute),
  });
  return actor as Executor<In> as Executor<In, Out>;
}

function readCommand(kind: LineKind, id: string, command: unknown) {
  const {
    value: given,
    holdMs,
    expiresMs,
    ...others
  } = isPlain(command) ? command : ({ value: command } as Record<string, unknown>);
  const value = kind === "gpioOut" && (given === 0 || given === 1) ? given === 1 : given;
  const problem =
    valueProblem(kind, "its value", value) ||
    (kind === "pwm" && dutyProblem("its value", value)) ||
    durationProblem("holdMs", holdMs) ||
    expiryProblem(expiresMs) ||
    Object.keys(others).map((name) => `a command has no field ${quote(name)}`)[0];
  if (problem) throw new TroupeError("INVALID_INPUT", `${quote(id)} refuses a command: ${problem}.`);
  return { value, holdMs, expiresMs } as { value: never; holdMs?: number; expiresMs?: number };
}

function output<Kind extends "gpioOut" | "dac" | "pwm", Value>(kind: Kind, options: OutputOptions<Kind>) {
  checkOptions(`${kind}()`, options, { ...DEVICE_OPTIONS, ...LINE_OPTIONS[kind] });
  const common = options as DeviceActorOptions;
  const spec = specOf(kind, common.device, options) as LineSpec as OutputSpec;
  const about = { maker: kind, kind, problems: [kind === "pwm" && dutyProblem("safe", spec.safe)] };
  return deviceActor<Kind, OutputCommand<Value>, Value>(about, common, async (command, ctx, line) => {
    const { value, holdMs, expiresMs } = readCommand(kind, common.id, command);
    const expiresAt = expiryOf(ctx, spec, value, expiresMs);
    const written = await ctx.step("write", async () => {
      if (value !== safeValueOf(spec) && (await isAbandoned(ctx))) return "abandoned";
      return (await line()).write(value, { holdMs, ...termsOf(ctx, expiresAt) });
    });
    if (written === true) return value;
    if (written === "abandoned") ctx.emit("command.abandoned", { line: nameOf(spec), value, run: ctx.requester.run });
    else ctx.emit("command.expired", { line: nameOf(spec), value, expiresAt });
    return undefined;
  });
}

function input<Kind extends "gpioIn" | "adc", Value>(kind: Kind, options: DeviceOptions<Kind>) {
  checkOptions(`${kind}()`, options, { ...DEVICE_OPTIONS, ...LINE_OPTIONS[kind] });
  return deviceActor<Kind, unknown, Value>({ maker: kind, kind }, options, (_, ctx, line) =>
    ctx.step("read", async () => (await line()).read() as Promise<Value>),
  );
}

/** Reads a GPIO line for each message. */
export const gpioIn = (options: DeviceOptions<"gpioIn">): Executor<unknown, boolean> => input("gpioIn", options);

/** Reads millivolts for each message. */
export const adc = (options: DeviceOptions<"adc">): Executor<unknown, number> => input("adc", options);

/** Drives a GPIO line, and sends on the value. */
export const gpioOut = (options: OutputOptions<"gpioOut">): Executor<OutputCommand<boolean>, boolean> =>
  output("gpioOut", options);

/** Sets a DAC's channel to so many millivolts, and sends on the value. */
export const dac = (options: OutputOptions<"dac">): Executor<OutputCommand<number>, number> => output("dac", options);

/** Sets a PWM channel's duty, from 0 to 1, and sends on the value. */
export const pwm = (options: OutputOptions<"pwm">): Executor<OutputCommand<number>, number> => output("pwm", options);

/** Takes one encoded frame for each message. */
export function camera(all: DeviceActorOptions & FrameSize): Executor<unknown, Uint8Array> {
  checkNames("camera", "camera", all, { width: "any", height: "any" });
  const { width, height, ...options } = all;
  const size = { width, height };
  return deviceActor({ maker: "camera", kind: "camera", problems: [sizeProblem(size)] }, options, (_, ctx, line) =>
    ctx.step("capture", async ({ signal }) => (await line()).capture(size, signal)),
  );
}
