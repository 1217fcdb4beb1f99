import type { Outcomes } from "#console";

export const flows: Outcomes = { events: { node_failed: "failed", node_skipped: "skipped" } };
