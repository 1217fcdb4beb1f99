const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** The whole milliseconds in a time such as `30s` or `1.5 h`, or nothing if it is none. A bare number needs `bareUnit`. */
export function parseDuration(text: string, bareUnit?: keyof typeof UNIT_MS): number | undefined {
  const [, amount, unit = bareUnit] = /^(\d{1,15}(?:\.\d+)?) ?(ms|[smhdw])?$/.exec(text.trim()) ?? [];
  return amount && unit ? Math.round(Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS]) : undefined;
}
