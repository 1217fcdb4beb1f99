type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Passes the chunks on, and throws at the first that goes past the limit, so that an endless source is refused at once. */
export async function* limitBytes(chunks: Chunks, maxBytes: number, tooLarge: () => Error): AsyncGenerator<Uint8Array> {
  let size = 0;
  for await (const chunk of chunks) {
    if ((size += chunk.length) > maxBytes) throw tooLarge();
    yield chunk;
  }
}

/** All of a stream's bytes, unless they go past the limit. */
export async function readAtMost(chunks: Chunks, maxBytes: number, tooLarge: () => Error): Promise<Buffer> {
  const kept: Uint8Array[] = [];
  for await (const chunk of limitBytes(chunks, maxBytes, tooLarge)) kept.push(chunk);
  return Buffer.concat(kept);
}
