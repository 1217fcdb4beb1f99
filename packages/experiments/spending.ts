import type { Usage } from "#core";

export interface Spending {
  tokens: number | null;
  /** `null` if a model's price is unknown. */
  costUsd: number | null;
}

/** What was used after `before`. */
export function spendingOf(usage: Usage, before: Usage = {}): Spending {
  const since = (name: string) => {
    const { [name]: now = 0 } = usage;
    return now === null ? null : Number((now - (before[name] ?? 0)).toPrecision(12));
  };
  return { tokens: since("totalTokens"), costUsd: since("costUsd") };
}
