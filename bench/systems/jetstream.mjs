// The floor of NATS: conditional appends to one subject a run, with no runtime around them.
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "nats";
import { increment } from "../work.mjs";

const CONCURRENT_WRITE = 10164;
const PATIENCE_MS = 30_000;

/** A cluster may refuse an append while its stream is new, or just after it has acknowledged the one before. */
const isTooEarly = (error) => error.code === "503" || error.api_error?.err_code === CONCURRENT_WRITE;
/** A new cluster sometimes leaves the request for a stream unanswered. */
const isUnanswered = (error) => error.code === "TIMEOUT";

async function retry(isTransient, operation) {
  for (const deadline = performance.now() + PATIENCE_MS; ; await delay(1)) {
    try {
      return await operation();
    } catch (error) {
      if (!isTransient(error) || performance.now() > deadline) throw error;
    }
  }
}

export async function open(_program, { url }, { request = false, replicas = 1 } = {}) {
  const connection = await connect({ servers: url, noAsyncTraces: true });
  await retry(isUnanswered, async () => {
    const { streams } = await connection.jetstreamManager();
    await streams.add({ name: "FLOOR", subjects: ["run.*"], num_replicas: replicas });
  });
  const jetstream = connection.jetstream();
  const echo = request ? fork(new URL("echo.mjs", import.meta.url), [url]) : undefined;
  if (echo) await once(echo, "message");

  let runs = 0;
  return {
    async run({ n, until }) {
      const subject = `run.${runs++}`;
      for (let seq = 0; n < until;) {
        if (echo) n = Number((await connection.request("echo", String(n), { timeout: 10_000 })).string());
        n = increment(n);
        const record = JSON.stringify({ n, until });
        const options = { expect: { lastSubjectSequence: seq } };
        ({ seq } = await retry(isTooEarly, () => jetstream.publish(subject, record, options)));
      }
      return n;
    },
    async close() {
      echo?.disconnect();
      await connection.close();
    },
  };
}
