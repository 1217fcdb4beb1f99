import type { Outcomes } from "#console";

export const teams: Outcomes = {
  inShared({ steps }, executor) {
    // Any workflow may have shared state of this name, so nothing about it is certain.
    const phase = (steps as Record<string, { phase?: unknown } | null> | null | undefined)?.[executor]?.phase;
    if (phase === "Skipped") return "skipped";
    return phase === "Failed" ? "failed" : undefined;
  },
};
