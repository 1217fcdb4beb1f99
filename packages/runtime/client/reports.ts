import { isPlain, NO_LIMITS, pack, reportedBy, type Reports, type RunState, unpack } from "#core";

/** A run that is stopped from outside has no turn in which to settle its records. */
function shownAs(form: Reports[string] | undefined, value: unknown, hasEnded: boolean): unknown {
  if (form === "value" || !isPlain(value)) return value;
  if (typeof form !== "object" || !hasEnded) return Object.values(value);
  const marks = Object.entries(form.unfinished);
  return Object.values(value).map((record) =>
    isPlain(record) && marks.every(([field, mark]) => record[field] === mark) ? { ...record, ...form.becomes } : record,
  );
}

/** The fields that a workflow's `reports` add to its result, as a fresh copy. */
export function reportsOf(state: RunState): Record<string, unknown> {
  const { reports } = state.shape;
  if (!reports) return {};
  const fields = [...reportedBy(state)].map(([key, value]) => [
    key,
    shownAs(reports[key], value, Boolean(state.ending)),
  ]);
  return unpack(pack(Object.fromEntries(fields), "result", NO_LIMITS)) as Record<string, unknown>;
}
