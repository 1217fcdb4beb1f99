import { nameOfPlace, type Place } from "../graph/place.ts";
import { ROOT_SCOPE, shapeOfTask } from "./lookups.ts";
import type { RunState, Task } from "./state.ts";

/** Where a task runs, if that is chosen for each message, and which node a run calls its home. */

/** Only a worker has the code of a `place` function, so such a task goes to one first, just to be placed. */
export const lacksPlace = (state: RunState, task: Task): boolean =>
  !task.place && task.message !== undefined && !task.log && shapeOfTask(state, task).placedByMessage === true;

/** Whether the task is a message or an alarm of the keyed actor that this run is. */
export const isActorsOwn = ({ shape }: RunState, task: Task): boolean =>
  shape.keyed === true && task.scope === ROOT_SCOPE && task.node === shape.start && !task.guest;

/** An executor has a state for each place that it is sent to. A keyed actor has only one. */
export function givePlace(state: RunState, task: Task, place: Place): void {
  task.place = place;
  if (!isActorsOwn(state, task)) task.at = nameOfPlace(place);
}

/** The node in whose domain the run must stay at work while others are out of reach. */
export const homeOf = ({ residentOn, shape }: RunState): string | undefined => residentOn ?? shape.home?.node;

/** Other domains may have devices of the same names. A run with a home means its own. */
export function isAtHome(state: RunState, { device, node }: Place): boolean {
  const home = homeOf(state);
  return home !== undefined && (node === undefined ? device !== undefined : node === home);
}
