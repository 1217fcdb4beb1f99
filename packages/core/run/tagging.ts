import { hasTags, MOST_TAGS, type Tags } from "../graph/tags.ts";
import type { Task } from "./state.ts";
import type { Transition } from "./transition.ts";

/** A handler checks its tags against those that it knows of. Handlers that work at once can still pass the limit together. */
export function addTags(step: Transition, task: Task, added: Tags): void {
  const { state } = step;
  if (hasTags(state.tags, added)) return;
  const tags = { ...state.tags, ...added };
  if (Object.keys(tags).length > MOST_TAGS) {
    const reason = `A run can have at most ${MOST_TAGS} tags, so these were not added: ${Object.keys(added).join(", ")}.`;
    return step.event("message.dropped", task, { reason });
  }
  state.tags = tags;
  state.relistedAt = state.entries;
}
