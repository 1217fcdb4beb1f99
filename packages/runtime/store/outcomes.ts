import {
  type ActorMessage,
  type Backend,
  type BlobRef,
  type Command,
  digest,
  ignoring,
  isSpilled,
  messagesIn,
  NO_LIMITS,
  type Outcome,
  pack,
  type RunState,
  unpack,
} from "#core";
import { randomId } from "../ids.ts";
import { inflate } from "./large-values.ts";

/**
 * A message with no id of its sender's can be asked about only for a short while. Its outcome waits in an object of the
 * actor, with others. That object goes with the history, as any large value does that the state no longer names.
 */

export async function putOutcomes({ blobs }: Backend, run: string, outcomes: Outcome[]): Promise<BlobRef> {
  const bytes = pack(outcomes, "results", NO_LIMITS);
  const hash = `${digest(bytes)}.${randomId(8)}`;
  await blobs.put(run, hash, bytes);
  return { run, hash };
}

/** The outcomes of those of these messages that are in objects. Each object is read once. */
export async function findOutcomes({ blobs }: Backend, state: RunState, ids: string[]): Promise<Map<string, Outcome>> {
  const wanted = new Set(ids.filter((id) => isSpilled(state, id)));
  const holders = wanted.size > 0 ? state.inbox?.spilled?.filter(({ ids }) => ids.some((id) => wanted.has(id))) : [];
  const found = new Map<string, Outcome>();
  for (const { ids: held, object } of holders ?? []) {
    // The actor may have forgotten it since this state. The caller is then told that the result is gone.
    const bytes = await Promise.resolve(inflate(blobs, object)).catch(ignoring("STORE_CORRUPT"));
    const outcomes = bytes ? (unpack(bytes) as Outcome[]) : [];
    for (const [index, id] of held.entries()) if (wanted.has(id) && outcomes[index]) found.set(id, outcomes[index]);
  }
  return found;
}

/** The command, in which each repeated message has its outcome if that is in an object. The coordinator cannot read one. */
export async function withOutcomes(backend: Backend, state: RunState, command: Command): Promise<Command> {
  if (command.type !== "message") return command;
  const messages = messagesIn(command);
  const found = await findOutcomes(
    backend,
    state,
    messages.map(({ id }) => id),
  );
  if (found.size === 0) return command;
  const complete = (message: ActorMessage) => ({
    ...message,
    ...(found.has(message.id) && { outcome: found.get(message.id) }),
  });
  return { ...complete(command), command: command.command, more: messages.slice(1).map(complete) };
}
