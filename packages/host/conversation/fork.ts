import { randomBytes } from "node:crypto";
import { branchAt, entriesOfFailed, REGENERATION } from "#actors/agents";
import {
  actorRunId,
  checkOptions,
  executorOfActor,
  type OptionRules,
  type Params,
  quote,
  storage,
  TroupeError,
} from "#core";
import { forkActor, randomId, type Session } from "#runtime";
import type { Reader } from "./reader.ts";

export interface ConversationForkOptions {
  /** The id of a turn that has ended, or of any of its messages. Default: the last. */
  at?: string;
  /** The new conversation's. Default: a random one. */
  key?: string;
  /** In place of the agent's own, for all turns of the fork. */
  instructions?: string;
  /** What the agent's functions of `params` are given, unless a run calls it. */
  params?: Params;
  /** False keeps the turn's reply. Default: its message is answered anew. */
  regenerate?: boolean;
  /** As for the fork of a run: lets it call keyed actors, and drive devices. */
  actors?: boolean;
  devices?: boolean;
}

const FORK_OPTIONS: OptionRules<ConversationForkOptions> = {
  at: "string",
  key: "string",
  instructions: "string",
  params: "object",
  regenerate: "boolean",
  actors: "boolean",
  devices: "boolean",
};

/** It needs none of the agent's code. Gives the fork's key, its run's id, and the turn that answers anew. */
export async function forkConversation(session: Session, reader: Reader, options: ConversationForkOptions) {
  checkOptions("fork()", options, FORK_OPTIONS);
  const { at, key = randomId(), regenerate = true, params, actors, devices } = options;
  const original = reader.run.id;
  const { memory, failed, createdAt } = await reader.stored();
  const id = actorRunId(executorOfActor(original), key);
  const store = session.env.services.get(storage);
  const branch = await branchAt(store, { memory, failed: entriesOfFailed(failed), createdAt }, at, !regenerate);
  if (!branch) {
    const wanted = at === undefined ? "turn" : `turn or message ${quote(at)}`;
    throw new TroupeError("INVALID_ARGUMENT", `${quote(original)} has no ${wanted} that has ended.`);
  }

  const { instructions = memory?.instructions } = options;
  const state = async () => ({ ...(await branch.storeUnder(id)), ...(instructions !== undefined && { instructions }) });
  // The chat handlers know a further try at a message by an id of this form.
  const message = { id: `${branch.question.id}~${randomBytes(6).toString("hex")}`, value: REGENERATION };
  await forkActor(session, original, { id, state, params, actors, devices, ...(regenerate && { message }) });
  return { id, key, ...(regenerate && { turn: message.id }) };
}
