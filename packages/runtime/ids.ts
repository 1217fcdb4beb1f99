import { randomFillSync } from "node:crypto";

/** No letters that look like digits, and nothing that a shell or a subject would take for syntax. */
const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
const pool = Buffer.alloc(4096);
let used = pool.length;

/**
 * Forty bits of time, in steps of 4 ms, and forty random ones. Runs that are under way together then lie together in a
 * store, and a commit writes few pages.
 */
export function newRunId(): string {
  let time = "";
  for (let rest = Math.floor(Date.now() / 4); time.length < 8; rest = Math.floor(rest / ALPHABET.length)) {
    time = ALPHABET.charAt(rest % ALPHABET.length) + time;
  }
  return time + randomId(8);
}

/** Five random bits for each character. */
export function randomId(length = 16): string {
  if (used + length > pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  let id = "";
  while (id.length < length) id += ALPHABET.charAt(pool.readUInt8(used++) % ALPHABET.length);
  return id;
}
