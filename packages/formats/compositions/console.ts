import type { Outcomes } from "#console";

export const compositions: Outcomes = { events: { "composition.step.skipped": "skipped" } };
