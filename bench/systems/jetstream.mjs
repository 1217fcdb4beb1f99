// The floor of NATS: conditional appends to one subject a run, with no runtime around them.
import { fork } from "node:child_process";
import { once } from "node:events";
import { connect } from "nats";
import { increment } from "../work.mjs";

export async function open(_program, { url }, { request = false, replicas = 1 } = {}) {
  const connection = await connect({ servers: url, noAsyncTraces: true });
  await (
    await connection.jetstreamManager()
  ).streams.add({ name: "FLOOR", subjects: ["run.*"], num_replicas: replicas });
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
        ({ seq } = await jetstream.publish(subject, record, { expect: { lastSubjectSequence: seq } }));
      }
      return n;
    },
    async close() {
      echo?.disconnect();
      await connection.close();
    },
  };
}
