import type { History, Inspection } from "#server/shapes";
import { runPath } from "./client.ts";
import { useResource } from "./use-resource.ts";

/** One event with all its data, and what was stored with it, such as a model's request. Without a `seq` it reads nothing. */
export function useStep(runId: string, seq: number | undefined) {
  const read = <T>(part: string) => useResource<T>(seq === undefined ? undefined : runPath(runId, part));
  const [history, state] = [read<History>(`history?from=${seq}&limit=1`), read<Inspection>(`state?seq=${seq}`)];
  const isRead = seq !== undefined && history.fresh && state.fresh;
  return {
    event: isRead ? history.data?.events[0] : undefined,
    state: isRead ? state.data : undefined,
    error: history.error ?? state.error,
    pending: seq !== undefined && !isRead,
  };
}
