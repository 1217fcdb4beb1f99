// The main thread of a compute process. It runs none of the user's code, so it is always free to end the process.
import { createRequire } from "node:module";
import { Socket } from "node:net";
import { MessageChannel, type MessagePort } from "node:worker_threads";
import type * as Library from "piscina";
import { Channel } from "./channel.ts";
import { CHANNEL_FD, type FromProcess, type Status, type ToProcess } from "./job.ts";
import { postStatus } from "./status.ts";

const MEMORY_CHECK_MS = 50;
/** What Node itself and the young objects of two heaps take. */
const OVERHEAD_MB = 256;

const heapMb = Number(process.argv[2]);
/** V8's limit leaves out the contents of buffers, which get as much again. */
const mostBytes = (2 * heapMb + OVERHEAD_MB) * 2 ** 20;

/** `process.exit()` would wait for a thread that is stuck in native code. */
function die(status?: Status): void {
  if (status) postStatus(status);
  process.kill(process.pid, "SIGKILL");
}

function threadFailed(error: NodeJS.ErrnoException): void {
  const outOfMemory = error.code === "ERR_WORKER_OUT_OF_MEMORY";
  die(outOfMemory ? { type: "out-of-memory" } : { type: "crashed", reason: error.message });
}

// A terminal or a service manager signals the whole group, and the node still needs its handlers while it drains.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => undefined);

const require = createRequire(import.meta.url);
const { Piscina } = require("piscina") as typeof Library;
const pool = new Piscina({
  filename: require.resolve("#compute/thread"),
  minThreads: 1,
  maxThreads: 1,
  resourceLimits: { maxOldGenerationSizeMb: heapMb },
  // Otherwise the thread sleeps between tasks, and saves up its timers for the next one.
  atomics: "disabled",
  recordTiming: false,
});

let commands: MessagePort | undefined;
const socket = new Socket({ fd: CHANNEL_FD }).on("close", () => die());
const channel = new Channel<FromProcess, ToProcess>(socket, (message) => {
  if (message.type === "command") return commands?.postMessage(message.bytes);
  const { port1, port2 } = new MessageChannel();
  commands?.close();
  commands = port1;
  // Piscina's types predate Node's for the transfer list.
  pool.run({ task: message, commands: port2 }, { transferList: [port2] as never }).catch(threadFailed);
});
pool.on("message", (message: FromProcess) => channel.send(message)).on("error", threadFailed);

setInterval(() => process.memoryUsage.rss() > mostBytes && die({ type: "out-of-memory" }), MEMORY_CHECK_MS);
