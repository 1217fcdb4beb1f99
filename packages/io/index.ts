/** Plumbing that any program needs, each piece once. */
export { type Backoff, backoffMs, pause } from "./backoff.ts";
export { limitBytes, readAtMost } from "./bounded.ts";
export { parseDuration } from "./duration.ts";
export { blankJsonExtras, longNumberText, parseJson, RepeatedKeyError } from "./json.ts";
export { SerialQueue } from "./serial-queue.ts";
export { byteOrderMark, charsetOf, decodeText, encodeText, NotTextError, positionIn, textIn } from "./text.ts";
