// `npm run growth`: what each public operation costs at ten times its size. See ../README.md.
import { fork } from "node:child_process";
import { existsSync } from "node:fs";
import { parseArgs } from "node:util";
import { startFolder } from "../servers/folder.mjs";
import { startNats } from "../servers/nats.mjs";
import { uncovered } from "./coverage.mjs";
import { format, ratiosOf, verdictOf } from "./report.mjs";
import { rows } from "./rows.mjs";

// Waiting for a disk is no cost that is measured here, and slow commits would start the store's thread at random.
if (existsSync("/dev/shm")) process.env.TMPDIR ??= "/dev/shm";

const BACKENDS = { embedded: startFolder, nats: startNats };
const USAGE = `Usage: npm run growth -- [--only NAME,...] [--scale FACTOR] [--json]

Back ends: ${Object.keys(BACKENDS).join(", ")}
Rows: ${Object.keys(rows).join(", ")}`;

function readOptions() {
  const { values } = parseArgs({
    options: {
      only: { type: "string", multiple: true, default: [] },
      scale: { type: "string", default: "1" },
      json: { type: "boolean" },
      help: { type: "boolean" },
    },
  });
  const scale = Number(values.scale);
  if (!(Number.isFinite(scale) && scale > 0)) throw new Error("--scale must be a number above 0.");
  const only = values.only.flatMap((list) => list.split(",").map((name) => name.trim()));
  const unknown = only.find((name) => !Object.hasOwn(rows, name) && !Object.hasOwn(BACKENDS, name));
  if (unknown !== undefined) throw new Error(`There is no back end or row "${unknown}".`);
  const chosen = (table) => {
    const named = Object.keys(table).filter((name) => only.includes(name));
    return named.length > 0 ? named : Object.keys(table);
  };
  return { ...values, scale, names: chosen(rows), backends: chosen(BACKENDS) };
}

/** One process measures all the rows of a back end, so that its code is warm. */
async function measureOn(backend, { names, scale }, signal) {
  const { store, stop } = await BACKENDS[backend]();
  const options = { signal, killSignal: "SIGKILL", execArgv: ["--expose-gc"], stdio: ["ignore", 2, 2, "ipc"] };
  const results = [];
  await new Promise((resolve) =>
    fork(new URL("measure.mjs", import.meta.url), [JSON.stringify({ store, names, scale })], options)
      .on("message", (result) =>
        console.error(
          `${results.push(result)} of ${names.length} on ${backend}: ${[result.name, ...ratiosOf(result), verdictOf(result)].join(", ")}`,
        ),
      )
      .on("error", (error) => console.error(error.message))
      .on("close", resolve),
  );
  await stop();
  return names.map((name, index) => ({ backend, name, ...(results[index] ?? { error: "It was not measured." }) }));
}

async function bench(options) {
  // An interrupted run still stops its server and removes its stores.
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stop.abort());
  const results = (await Promise.all(options.backends.map((each) => measureOn(each, options, stop.signal)))).flat();
  const report = { scale: options.scale, results, uncovered: options.only.length > 0 ? [] : await uncovered() };
  console.log(options.json ? JSON.stringify(report, undefined, 2) : format(report));
  if (results.some(({ met }) => !met) || report.uncovered.length > 0) process.exitCode = 1;
}

let options;
try {
  options = readOptions();
  if (options.help) console.log(USAGE);
  else await bench(options);
} catch (error) {
  console.error(options ? error.message : `${error.message}\n\n${USAGE}`);
  process.exitCode = options ? 1 : 2;
}
