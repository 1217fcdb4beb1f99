import { withGoEscapes } from "#actors/common";
import { expiryOf, type OutputSpec, termsOf } from "#actors/hardware";
import { mqttOutbox, type Qos } from "#actors/mqtt";
import { quote, TroupeError } from "#core";
import { decodeText, parseJson } from "#io";
import { cast, coerce, type DataType, toBool, toFloat, toText, type Value } from "../../api/values.ts";
import type { Frame } from "../graph/frame.ts";
import type { Part } from "../program.ts";
import { publisherOf } from "../session/brokers.ts";
import type { BrokerUse } from "../session/resources.ts";

/** What nodes do with their channels. Each effect is one stored step. */

export const readPin = (frame: Frame, channel: string): Promise<boolean | number> =>
  frame.step("read", (session) => session.line<"gpioIn" | "adc">(channel).read());

export async function writePin(frame: Frame, channel: string, value: Value, digital: boolean): Promise<void> {
  const level = digital ? toBool(value) : toFloat(value);
  const expiresAt = expiryOf(frame.ctx, frame.program.resources.lines.get(channel) as OutputSpec, level);
  await frame.step(
    "write",
    async (session) => {
      const terms = termsOf(frame.ctx, expiresAt);
      const driven = await (typeof level === "boolean"
        ? session.line<"gpioOut">(channel).write(level, terms)
        : session.line<"pwm" | "dac">(channel).write(level, terms));
      // The pass must not go on as if the pin had been set.
      if (!driven) throw new TroupeError("EXPIRED", `The value for ${quote(channel)} came too late, and is dropped.`);
      return level;
    },
    { input: level },
  );
}

/** It gives way to a pause or a drain, and asks again when the workflow carries on. */
export async function readSerial(frame: Frame, channel: string, prompt: string): Promise<string> {
  for (;;) {
    const line = await frame.step("read", async (session, step) => {
      const halt = new AbortController();
      void frame.ctx.halted().then(() => halt.abort());
      const signal = AbortSignal.any([step.signal, halt.signal]);
      try {
        return await session.line<"serial">(channel).readLine({ prompt, signal });
      } catch (error) {
        if (!halt.signal.aborted) throw error;
      }
    });
    if (line !== undefined) return line;
  }
}

export const writeSerial = (frame: Frame, channel: string, text: string): Promise<void> =>
  frame.step("write", (session) => session.line<"serial">(channel).write(text), { input: text });

export const capture = (frame: Frame, channel: string, size?: { width: number; height: number }): Promise<Uint8Array> =>
  frame.step("capture", (session, { signal }) => session.line<"camera">(channel).capture(size, signal));

export const pinChanges = (trigger: string, channel: string, wanted: "rising" | "falling" | "both"): Part => ({
  listen: (session) =>
    session.line<"gpioIn">(channel).watch(({ edge }) => {
      if (wanted === "both" || wanted === edge) session.inbox.push({ trigger });
    }),
});

/** The port's own buffer holds the lines that wait. */
export const serialLines = (trigger: string, channel: string): Part => ({
  listen: (session) =>
    session.line<"serial">(channel).watch((output) => {
      const { inbox } = session;
      return inbox.hasRoom(trigger) ? inbox.push({ trigger, output }) : inbox.offer({ trigger, output });
    }),
});

/** A bare JSON scalar, escaped as the format's own engine does it. */
function payloadOf(value: Value): string {
  if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError(`${toText(value)} has no JSON form.`);
  if (typeof value === "object") throw new TypeError("An image cannot be published.");
  return typeof value === "string" ? withGoEscapes(JSON.stringify(value)) : String(value);
}

export function decodePayload(payload: Uint8Array, dataType: DataType): Value {
  const text = decodeText(payload, "It");
  let json: unknown;
  try {
    json = parseJson(text);
  } catch (cause) {
    if (dataType !== "string") throw new SyntaxError("It is not JSON.", { cause });
  }
  // A whole number past 2^53 has been read as text, and an int has 64 bits.
  const digits = dataType === "string" ? undefined : /^\s*-?(\d{16,})\s*$/.exec(text)?.[1];
  if (digits) json = digits.length <= 19 ? BigInt(text) : Number(text);
  if (dataType !== "string") return coerce(json, dataType);
  if (typeof json === "string" && !json.isWellFormed()) throw new SyntaxError("It holds half of a surrogate pair.");
  return json === null ? "" : typeof json === "string" ? json : text;
}

export interface Publication {
  topic: string;
  dataType: DataType;
  qos: Qos;
  retain: boolean;
}

export const outboxOf = (use: BrokerUse) => (use.outbox ??= mqttOutbox(publisherOf(use)));

export async function publish(frame: Frame, use: BrokerUse, { dataType, ...settings }: Publication, value: Value) {
  const message = { ...settings, payload: payloadOf(cast(value, dataType)) };
  const { transports } = frame.program.environment;
  if (!transports?.publish && !transports?.subscribe) return void (await outboxOf(use).publish(frame.ctx, message));
  await frame.step("publish", async () => {
    if (!transports.publish) throw new Error(`The transports cannot publish to ${quote(use.ref)}.`);
    await transports.publish({ ...message, broker: use.ref, topic: (use.broker.publishPrefix ?? "") + message.topic });
  });
}
