import { randomFillSync } from "node:crypto";

/** No letters that look like digits, and nothing that a shell or a subject would take for syntax. */
const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
const pool = Buffer.alloc(4096);
let used = pool.length;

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
