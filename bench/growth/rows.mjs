/**
 * A row has a `size`, and `covers` the public methods that it measures. Its `prepare({ troupe, client, size })` sets an
 * empty store up, and gives the work to measure. That work checks its own result. `client(options)` opens the store again.
 * With `onlyStored`, which says why the job itself grows with the square, only the stored bytes are judged.
 */
import { actorRows } from "./rows/actors.mjs";
import { agentRows } from "./rows/agents.mjs";
import { batchRows } from "./rows/batches.mjs";
import { handlerRows } from "./rows/handlers.mjs";
import { runRows } from "./rows/runs.mjs";
import { storeRows } from "./rows/store.mjs";

export const rows = { ...storeRows, ...runRows, ...handlerRows, ...batchRows, ...actorRows, ...agentRows };
