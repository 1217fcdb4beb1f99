// A TCP link on loopback that can be cut or stalled.
import { once } from "node:events";
import { connect, createServer } from "node:net";

const FENCE = Buffer.from("Nats-Expected-Last-Subject-Sequence");

/**
 * Gives a function that misspells, in place, the header that makes an append conditional, so that the server ignores
 * it. Only the last letter changes, so a header that spans two chunks needs nothing to be held back.
 */
export function fenceSpoiler() {
  let tail = Buffer.alloc(0);
  return (chunk) => {
    const text = Buffer.concat([tail, chunk]);
    for (let at = text.indexOf(FENCE); at >= 0; at = text.indexOf(FENCE, at + 1)) {
      chunk.write("x", at + FENCE.length - 1 - tail.length);
    }
    tail = text.subarray(-(FENCE.length - 1));
  };
}

/** `spoiler` makes, for each client, a function that may change in place what that client sends. */
export async function startProxy(port, spoiler = undefined) {
  const sockets = new Set();
  let state = "open";

  function carry(from, to, alter) {
    sockets.add(from);
    from.on("data", (chunk) => {
      alter?.(chunk);
      if (to.writable) to.write(chunk);
    });
    from.on("error", () => undefined);
    from.on("close", () => {
      sockets.delete(from);
      to.end();
    });
    if (state === "stalled") from.pause();
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (state === "cut") return client.destroy();
    const upstream = connect({ host: "127.0.0.1", port, noDelay: true });
    carry(client, upstream, spoiler?.());
    carry(upstream, client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function become(next, action) {
    state = next;
    for (const socket of sockets) socket[action]();
  }
  return {
    port: server.address().port,
    /** Drops every connection, and refuses new ones. */
    cut: () => become("cut", "destroy"),
    /** Holds all bytes, with no sign to either end. They arrive late, when the link is mended. */
    stall: () => become("stalled", "pause"),
    mend: () => become("open", "resume"),
    close() {
      become("cut", "destroy");
      server.close();
    },
  };
}
