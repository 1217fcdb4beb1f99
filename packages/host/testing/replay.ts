import { readFile } from "node:fs/promises";
import { checkOptions, omitRules, TroupeError, type Workflow } from "#core";
import type { ReplayReport, Run } from "#runtime";
import { OPEN_OPTIONS, type OpenOptions } from "../open-options.ts";
import { open } from "../open.ts";

/**
 * Runs today's code against a recorded run, with no outside effect, and reports the first divergence. `recorded` is a
 * run's handle, or an exported run as a path or bytes. A run of data files needs no `workflow`. `settings` are those of
 * the node that replays an export, such as its `tools`.
 */
export async function replay(
  recorded: Run | string | URL | Uint8Array,
  workflow?: Workflow,
  settings: Omit<OpenOptions, "data" | "nats"> = {},
): Promise<ReplayReport> {
  checkOptions("replay()", settings, omitRules(OPEN_OPTIONS, "data", "nats"));
  if (typeof recorded === "object" && "replay" in recorded) {
    const code = workflow ?? (await recorded.workflow());
    if (code) return recorded.replay(code);
    throw new TroupeError("INVALID_ARGUMENT", "replay needs the workflow to run against the recording.");
  }
  const bytes = recorded instanceof Uint8Array ? recorded : await readFile(recorded);
  const troupe = await open({ logLevel: "warn", ...settings, data: ":memory:" });
  try {
    return await replay(await troupe.import(bytes), workflow);
  } finally {
    await troupe.close();
  }
}
