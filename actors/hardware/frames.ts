import { isPlain, TroupeError } from "#core";
import { durationProblem } from "./specs.ts";

/** Says where a reply ends. */
export type SerialFrame =
  /** After so many bytes. A function is given what has come, and gives nothing until that tells the length. */
  | { length: number | ((received: Uint8Array) => number | undefined) }
  /** When no byte has come for this long. */
  | { silenceMs: number }
  /** With these bytes, or this text in the port's encoding. */
  | { delimiter: string | Uint8Array };

/** A frame whose delimiter has been encoded. */
export type ByteFrame = Exclude<SerialFrame, { delimiter: unknown }> | { delimiter: Uint8Array };

export const MAX_FRAME_BYTES = 64 * 1024;

const isLength = (length: unknown) =>
  Number.isInteger(length) && Number(length) >= 1 && Number(length) <= MAX_FRAME_BYTES;
const A_LENGTH = `a whole number from 1 to ${MAX_FRAME_BYTES}`;

export function frameProblem(frame: unknown): string | false {
  const [[name, value] = [], ...others] = isPlain(frame) ? Object.entries(frame) : [];
  if (others.length === 0 && value !== undefined) {
    if (name === "silenceMs") return durationProblem("frame.silenceMs", value);
    if (name === "length")
      return !(isLength(value) || typeof value === "function") && `frame.length must be ${A_LENGTH}, or a function`;
    if (name === "delimiter") {
      const fits = (typeof value === "string" || value instanceof Uint8Array) && value.length > 0;
      return !fits && "frame.delimiter must be text or bytes, and not empty";
    }
  }
  return "frame must be one of { length }, { silenceMs } and { delimiter }";
}

/** The length of the reply that `received` begins with, once it is whole. The first `known` bytes held no end. */
export function endOf(frame: ByteFrame, received: Buffer, known: number): number | undefined {
  if ("silenceMs" in frame) return undefined;
  if ("delimiter" in frame) {
    const { delimiter } = frame;
    // SLIP and HDLC open a frame with the byte that also closes it, so a delimiter at the very start ends nothing.
    const at = received.indexOf(delimiter, Math.max(known - delimiter.length + 1, 1));
    return at === -1 ? undefined : at + delimiter.length;
  }
  const length = typeof frame.length === "function" ? frame.length(received) : frame.length;
  // Arithmetic on a byte that has not come yet gives NaN.
  if (length === undefined || Number.isNaN(length)) return undefined;
  if (!isLength(length)) throw new TroupeError("INVALID_INPUT", `frame.length gave ${length}, not ${A_LENGTH}.`);
  return length <= received.length ? length : undefined;
}
