import { readFile } from "node:fs/promises";
import { checkOptions, type Executor, omitRules, TroupeError, type Workflow } from "#core";
import type { ReplayReport, Run } from "#runtime";
import type { Host } from "../host.ts";
import type { OpenOptions } from "../open-options.ts";
import { open } from "../open.ts";

export async function replay(
  host: Host,
  recorded: Run | string | URL | Uint8Array,
  workflow?: Workflow | Executor,
  settings: Omit<OpenOptions, "data" | "nats"> = {},
): Promise<ReplayReport> {
  checkOptions("replay()", settings, omitRules(host.openOptions, "data", "nats"));
  if (typeof recorded === "object" && "replay" in recorded) {
    const code = workflow ?? (await recorded.workflow());
    if (code) return recorded.replay(code);
    throw new TroupeError("INVALID_ARGUMENT", "replay needs the workflow to run against the recording.");
  }
  const bytes = recorded instanceof Uint8Array ? recorded : await readFile(recorded);
  const troupe = await open(host, { logLevel: "warn", ...settings, data: ":memory:" });
  try {
    return await replay(host, await troupe.import(bytes), workflow);
  } finally {
    await troupe.close();
  }
}
