import { asBuffer } from "#core";

/**
 * How MessagePack begins the content of a file, up to its four bytes of length: the field `data` with a Buffer or with
 * base64, the field `url` with a data URL, and a Uint8Array with its tag.
 */
const FILE_STARTS = ["\xa4data\xc6", "\xa4data\xdb", "\xa3url\xdb", "\xaaUint8Array\xa5value\xc6"].map((start) =>
  Buffer.from(start, "latin1"),
);

/**
 * Cuts an encoded value before and after each file of at least `least` bytes, so that a conversation which is stored at
 * every turn shares its files with the turn before. The pieces always add up to the value, wherever the cuts fall.
 */
export function piecesOf(value: Uint8Array, least: number): Uint8Array[] {
  const bytes = asBuffer(value);
  const files: { from: number; to: number }[] = [];
  for (const start of FILE_STARTS) {
    for (let at = bytes.indexOf(start); at >= 0; at = bytes.indexOf(start, at + 1)) {
      const from = at + start.length + 4;
      const to = from <= bytes.length ? from + bytes.readUInt32BE(from - 4) : Infinity;
      if (to - from < least || to > bytes.length) continue;
      files.push({ from, to });
      at = to - 1;
    }
  }
  const cuts = [0];
  for (const { from, to } of files.sort((a, b) => a.from - b.from)) if (from > (cuts.at(-1) ?? 0)) cuts.push(from, to);
  return cuts.map((cut, index) => bytes.subarray(cut, cuts[index + 1])).filter(({ length }) => length > 0);
}
