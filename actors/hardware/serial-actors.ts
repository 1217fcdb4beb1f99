import { type Executor, quote, TroupeError } from "#core";
import { checkNames, deviceActor, type DeviceActorOptions } from "./actors.ts";
import { frameProblem, type SerialFrame } from "./frames.ts";
import { durationProblem } from "./specs.ts";

const textProblem = (name: string, text: unknown) =>
  text !== undefined && typeof text !== "string" && `${name} must be text`;

function checkData(id: string, data: unknown): void {
  if (typeof data === "string" || data instanceof Uint8Array) return;
  throw new TroupeError("INVALID_INPUT", `${quote(id)} takes text or bytes.`);
}

export interface SerialWriteOptions extends DeviceActorOptions {
  /** Added to text, such as `"\r\n"`. Default: nothing. */
  terminator?: string;
}

/** Writes text or bytes to a serial port, and sends them on. */
export function serialWrite(all: SerialWriteOptions): Executor<string | Uint8Array, string | Uint8Array> {
  checkNames("serialWrite", "serial", all, { terminator: "any" });
  const { terminator = "", ...options } = all;
  const about = { maker: "serialWrite", kind: "serial" as const, problems: [textProblem("terminator", terminator)] };
  return deviceActor(about, options, async (data: string | Uint8Array, ctx, line) => {
    checkData(options.id, data);
    await ctx.step("write", async () => (await line()).write(typeof data === "string" ? data + terminator : data));
    return data;
  });
}

export interface SerialReadOptions<In> extends DeviceActorOptions {
  /** Written first, as it is. */
  prompt?: string | ((message: In) => string);
}

/** Waits for the next line on a serial port, for each message. Give it `timeoutMs`, or it may wait for ever. */
export function serialRead<In = unknown>(all: SerialReadOptions<In>): Executor<In, string> {
  checkNames("serialRead", "serial", all, { prompt: "any" });
  const { prompt: given, ...options } = all;
  const problems = [typeof given !== "function" && textProblem("prompt", given)];
  return deviceActor({ maker: "serialRead", kind: "serial", problems }, options, (message: In, ctx, line) => {
    const prompt = typeof given === "function" ? given(message) : given;
    return ctx.step("read", async ({ signal }) => (await line()).readLine({ prompt, signal }));
  });
}

export interface SerialRequestOptions extends DeviceActorOptions {
  /** Where the reply ends. */
  frame: SerialFrame;
  /** Fails with `TIMEOUT` if the device is silent for this long, before its reply or within it. Default: 1,000. */
  replyMs?: number;
}

/** Writes text or bytes to a serial port, and sends on the reply's bytes. Requests to one port take turns. */
export function serialRequest(all: SerialRequestOptions): Executor<string | Uint8Array, Uint8Array> {
  checkNames("serialRequest", "serial", all, { frame: "any", replyMs: "any" });
  const { frame, replyMs = 1000, ...options } = all;
  const problems = [frameProblem(frame), durationProblem("replyMs", replyMs)];
  const about = { maker: "serialRequest", kind: "serial" as const, problems };
  return deviceActor(about, options, (data: string | Uint8Array, ctx, line) => {
    checkData(options.id, data);
    return ctx.step("request", async ({ signal }) => (await line()).request(data, { frame, replyMs, signal }));
  });
}
