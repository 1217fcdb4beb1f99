import { fork } from "node:child_process";
import { systems } from "./systems.mjs";

const TIMEOUT_MS = 600_000;

/** A peer must not report to its maker's service because the shell happens to be set up for that. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(LANG(SMITH|CHAIN)|DBOS)_/.test(name)),
);

function runChild(job, signal) {
  signal.throwIfAborted();
  const argument = JSON.stringify({ ...job, spawnedAt: String(process.hrtime.bigint()) });
  const options = { env, signal, timeout: TIMEOUT_MS, killSignal: "SIGKILL", stdio: ["ignore", 2, 2, "ipc"] };
  return new Promise((resolve, reject) => {
    let sample;
    let failure;
    fork(new URL("child.mjs", import.meta.url), [argument], options)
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
  try {
    return await runChild({ module, options, store, workload, scale }, signal);
  } finally {
    await stop();
  }
}

function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

function medians(samples) {
  const figures = Object.keys(samples[0]).map((name) => [name, median(samples.map((sample) => sample[name]))]);
  return { ...Object.fromEntries(figures), samples };
}

/** Gives `figures[workload][system]`. The systems take turns, so that a machine's drift reaches all alike. */
export async function measure({ plan, scale, repeats }, signal) {
  const figures = {};
  const failures = [];
  for (const [workload, names] of plan) {
    const samples = new Map(names.map((system) => [system, []]));
    for (let round = 1; round <= repeats; round++) {
      for (const [system, taken] of samples) {
        console.error(`${workload} on ${system}, ${round} of ${repeats}`);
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
