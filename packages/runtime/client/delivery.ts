import { hasCode, ignoring, storageKey, type Workflow } from "#core";
import { checkInput, startRun } from "./creation.ts";
import type { Session } from "./session.ts";

/** Starts the run that a signal is delivered to, unless it exists. The input matters only to the delivery that starts it. */
export async function startForDelivery(session: Session, workflow: Workflow, input: unknown, id: string) {
  const { steering, env } = session;
  const known = steering.peek(id) ?? (await steering.read(id).catch(ignoring("UNKNOWN_RUN")));
  if (known?.signature === workflow.signature) {
    // `start` would read the whole run for each delivery. The signal's own command wakes it.
    await checkInput(workflow, input, { id });
    if (env.backend.distributed || known.ending) return;
    await env.prepare?.(workflow);
    return session.take(workflow, storageKey(id));
  }
  await startRun(session, workflow, input, { id }).catch(async (error: unknown) => {
    if (!hasCode(error, "ID_CONFLICT") || (await steering.read(id)).shape.name !== workflow.name) throw error;
    if (!env.backend.distributed) await session.take(workflow, storageKey(id));
  });
}
