// A leaf server that heeds none of the permissions that the hub tells it, as a board's root user could run.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { connect as secure } from "node:tls";

/** `url` is one of a board's `NATS_HUB_URLS`. */
export async function mockLeaf(url, caFile, name = "mock") {
  const { hostname: host, port, username: user, password: pass } = new URL(url);
  const plain = connect(Number(port), host);
  await once(plain, "data");
  const socket = secure({ socket: plain, host, ca: readFileSync(caFile) });
  await once(socket, "secureConnect");
  let heard = "";
  socket.on("data", (chunk) => (heard += chunk.toString("latin1"))).on("error", () => undefined);
  const closed = new Promise((resolve) => socket.on("close", resolve));
  const pongs = () => heard.split("PONG\r\n").length;

  /** Resolves once the hub has dealt with the text, or has hung up. */
  async function send(text) {
    const before = pongs();
    socket.write(`${text}PING\r\n`);
    while (pongs() === before && !socket.destroyed) await Promise.race([once(socket, "data").catch(() => 0), closed]);
  }
  await send(`CONNECT ${JSON.stringify({ user, pass, name, tls_required: true, headers: true })}\r\n`);
  return {
    publish(subject, { reply = "", header } = {}) {
      if (!header) return send(`LMSG ${subject} ${reply} 6\r\nforged\r\n`);
      const headers = `NATS/1.0\r\n${header}\r\n\r\n`;
      return send(`HMSG ${subject} ${reply} ${headers.length} ${headers.length + 6}\r\n${headers}forged\r\n`);
    },
    subscribe: (subject) => send(`LS+ ${subject}\r\n`),
    flush: () => send(""),
    /** Those of the messages that it has been given. */
    subjects: () => [...heard.matchAll(/^[LH]MSG (\S+)/gm)].map(([, subject]) => subject),
    isLinked: () => !socket.destroyed,
    close: () => socket.destroy(),
  };
}
