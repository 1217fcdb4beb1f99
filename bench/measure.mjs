import { fork } from "node:child_process";
import { errorOfMedian, median } from "./statistics.mjs";
import { systems } from "./systems.mjs";
import { workloads } from "./workloads.mjs";

const TIMEOUT_MS = 600_000;
const SAMPLES = { scenario: 3, least: 5, most: 25 };
/** With two medians this steady, two standard errors of their ratio are a tenth of it. */
const STEADY = 0.035;

/** A peer must not report to its maker's service because the shell happens to be set up for that. */
const inherited = Object.entries(process.env).filter(([name]) => !/^(LANG(SMITH|CHAIN)|DBOS|MASTRA)_/.test(name));
const env = { ...Object.fromEntries(inherited), MASTRA_TELEMETRY_DISABLED: "1" };

function runChild(job, signal) {
  signal.throwIfAborted();
  const argument = JSON.stringify({ ...job, spawnedAt: String(process.hrtime.bigint()) });
  const { scenario, timeoutMs = TIMEOUT_MS } = workloads[job.workload];
  const options = { env, signal, timeout: timeoutMs, killSignal: "SIGKILL", stdio: ["ignore", 2, 2, "ipc"] };
  if (scenario) options.execArgv = ["--expose-gc"];
  return new Promise((resolve, reject) => {
    let sample;
    let failure;
    fork(new URL(scenario ? "cluster/sample.mjs" : "child.mjs", import.meta.url), [argument], options)
      .on("message", (message) => (sample = message))
      .on("error", (error) => (failure = error))
      .on("close", (code, killedBy) =>
        sample ? resolve(sample) : reject(failure ?? new Error(`Its process ended with ${killedBy ?? code}.`)),
      );
  });
}

async function takeSample(system, workload, scale, signal) {
  const { module, options, start } = systems[system];
  const { store, stop } = await start();
  let control;
  try {
    if (workloads[workload].controlStore) control = await start();
    return await runChild({ module, options, store, controlStore: control?.store, workload, scale }, signal);
  } finally {
    await control?.stop();
    await stop();
  }
}

function medians(samples) {
  const figures = Object.keys(samples[0]).map((name) => [name, median(samples.map((sample) => sample[name]))]);
  return { ...Object.fromEntries(figures), samples };
}

function hasEnough(taken, { once, scenario, shows: [figure] }, repeats) {
  const fixed = once ? 1 : (repeats ?? (scenario && SAMPLES.scenario));
  if (fixed) return taken.length >= fixed;
  if (taken.length < SAMPLES.least) return false;
  return taken.length >= SAMPLES.most || errorOfMedian(taken.map((sample) => sample[figure])) <= STEADY;
}

/** Gives `figures[workload][system]`. The systems take turns, so that a machine's drift reaches all alike. */
export async function measure({ plan, scale, repeats }, signal) {
  const figures = {};
  const failures = [];
  for (const [workload, names] of plan) {
    const samples = new Map(names.map((system) => [system, []]));
    const wanting = () => [...samples].filter(([, taken]) => !hasEnough(taken, workloads[workload], repeats));
    for (let round = wanting(); round.length > 0; round = wanting()) {
      for (const [system, taken] of round) {
        console.error(`${workload} on ${system}, sample ${taken.length + 1}`);
        try {
          taken.push(await takeSample(system, workload, scale, signal));
        } catch (error) {
          signal.throwIfAborted();
          failures.push({ workload, system, message: error.message });
          samples.delete(system);
        }
      }
    }
    figures[workload] = Object.fromEntries([...samples].map(([system, taken]) => [system, medians(taken)]));
  }
  return { figures, failures };
}
