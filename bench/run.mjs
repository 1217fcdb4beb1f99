// `npm run bench`. Progress goes to standard error, and only the report to standard output.
import { findPostgres, installPeers } from "./install.mjs";
import { describeMachine, describeVersions } from "./machine.mjs";
import { measure } from "./measure.mjs";
import { readOptions, USAGE } from "./options.mjs";
import { format } from "./report.mjs";
import { systems } from "./systems.mjs";
import { judge } from "./targets.mjs";

async function bench({ plan, scale, repeats, json }) {
  const chosen = plan.flatMap(([, names]) => names);
  const withPeers = chosen.some((name) => systems[name].peer);
  if (chosen.includes("dbos")) findPostgres();
  if (withPeers) installPeers();

  // An interrupted sample still stops its server and removes its store.
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stop.abort(new Error("Interrupted.")));
  const { figures, failures } = await measure({ plan, scale, repeats }, stop.signal);

  const setting = { machine: describeMachine(), versions: describeVersions(withPeers), scale, repeats };
  const report = { ...setting, figures, targets: judge(figures), failures };
  console.log(json ? JSON.stringify(report, undefined, 2) : format(report));
  if (failures.length > 0) process.exitCode = 1;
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
