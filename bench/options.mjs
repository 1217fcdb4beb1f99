import { parseArgs } from "node:util";
import { runsHere, systems } from "./systems.mjs";
import { workloads } from "./workloads.mjs";

export const USAGE = `Usage: npm run bench -- [--only NAME,...] [--scale FACTOR] [--repeats COUNT] [--json]

Systems: ${Object.keys(systems).join(", ")}
Workloads: ${Object.keys(workloads).join(", ")}`;

/** Pairs each chosen workload with the chosen systems that run it. Where none of a kind is named, the usual ones are. */
function planOf(only) {
  const unknown = only.find((name) => !Object.hasOwn(systems, name) && !Object.hasOwn(workloads, name));
  if (unknown !== undefined) throw new Error(`There is no system or workload "${unknown}".`);
  const tooNew = only.find((name) => Object.hasOwn(systems, name) && !runsHere(name));
  if (tooNew !== undefined) throw new Error(`${tooNew} needs Node ${systems[tooNew].oldestNode} or newer.`);
  const chosen = (table) => {
    const named = Object.keys(table).filter((name) => only.includes(name));
    return named.length > 0 ? named : Object.keys(table).filter((name) => !table[name].onlyByName);
  };
  const plan = chosen(workloads)
    .map((name) => [
      name,
      chosen(systems).filter((system) => runsHere(system) && workloads[name].systems.includes(system)),
    ])
    .filter(([, names]) => names.length > 0);
  if (plan.length === 0) throw new Error("None of those systems runs any of those workloads.");
  return plan;
}

export function readOptions() {
  const { values } = parseArgs({
    options: {
      only: { type: "string", multiple: true, default: [] },
      scale: { type: "string", default: "1" },
      repeats: { type: "string" },
      json: { type: "boolean" },
      help: { type: "boolean" },
    },
  });
  const [scale, repeats] = [Number(values.scale), values.repeats === undefined ? null : Number(values.repeats)];
  if (!(Number.isFinite(scale) && scale > 0)) throw new Error("--scale must be a number above 0.");
  if (repeats !== null && !(Number.isInteger(repeats) && repeats > 0))
    throw new Error("--repeats must be a whole number, at least 1.");
  const only = values.only.flatMap((list) => list.split(",").map((name) => name.trim()));
  return { plan: planOf(only), scale, repeats, json: values.json, help: values.help };
}
