/** Plumbing that any program needs, each piece once. */
export { limitBytes, readAtMost } from "./bounded.ts";
export { parseDuration } from "./duration.ts";
export { blankJsonExtras, longNumberText, parseJson, RepeatedKeyError } from "./json.ts";
export { Lines } from "./lines.ts";
export { announceFile, onFileAnnounced } from "./loaded-files.ts";
export { SerialQueue } from "./serial-queue.ts";
export { byteOrderMark, charsetOf, decodeText, encodeText, NotTextError, positionIn, textIn } from "./text.ts";
export { atMost, type Backoff, backoffMs, pause } from "./waiting.ts";
