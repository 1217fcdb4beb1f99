import {
  type ActorMessage,
  actorQueue,
  interruptsOf,
  type Command,
  type Envelope,
  executorOfActor,
  fault,
  hasCode,
  hasSent,
  type Lanes,
  messagesIn,
  type RunState,
  storageKey,
} from "#core";
import { decodeCommand } from "../cluster/commands.ts";
import { postLetters } from "../cluster/last-letters.ts";
import { decodeParcel } from "../domains/messages.ts";
import type { Environment } from "../environment.ts";
import { forAll } from "./remains.ts";

/** What others must hear of a run that is erased. All of it may be said twice. */

export const ERASED_MESSAGE = "The keyed actor was erased before it had replied.";
const outcome = { error: fault("CANCELLED", ERASED_MESSAGE) };

function refusalOf(from: string, { id, replyTo }: Pick<ActorMessage, "id" | "replyTo">): Envelope[] {
  if (!replyTo) return [];
  const { caller, ...address } = replyTo;
  return [{ ...address, request: { type: "reply", id, from, caller, outcome } }];
}

function lettersOf(state: RunState): Envelope[] {
  const unposted = [...state.outbox.values()].flatMap(({ run, queue, domain, request }) =>
    request.type === "reply" ? { run, queue, domain, request: { ...request, outcome } } : [],
  );
  const unanswered = [...state.tasks.values()].flatMap(({ delivery }) =>
    delivery ? refusalOf(state.id, delivery) : [],
  );
  return [...unposted, ...unanswered, ...interruptsOf(state), ...toOutposts(state)];
}

function toOutposts({ seeds, outposts }: RunState): Envelope[] {
  const request = { type: "erase", sender: seeds.at(-1)?.seed } as const;
  return [...(outposts ?? [])].map(([run, place]) => ({
    run,
    queue: actorQueue(executorOfActor(run)),
    place,
    request,
  }));
}

/** A letter to a run that has gone too would only bring its id back into the store. */
async function post(env: Environment, letters: Envelope[]): Promise<void> {
  const wanted: Envelope[] = [];
  await forAll(letters, async (letter) => {
    const isAbroad = await env.domains?.parcelFor(letter, { type: "wake", command: "" });
    if (letter.request.type === "erase" && !isAbroad) return;
    const run = storageKey(letter.run);
    if (isAbroad ?? ((await env.backend.journal.end(run)) > 0 && !(await env.store.erasureOf(run))))
      wanted.push(letter);
  });
  await postLetters(env, wanted);
}

/** The messages that these runs have sent to other domains, and that have yet to leave. */
async function recallMessages(outbox: Lanes, states: RunState[]): Promise<void> {
  const senders = new Map(states.map((state) => [state.id, state]));
  if ((await outbox.list()).length === 0) return;
  for (let record = await outbox.next(undefined, 0); record; record = await outbox.next(undefined, record.position)) {
    const { command } = decodeParcel(record.bytes);
    const sender = command.type === "message" && command.replyTo && senders.get(command.replyTo.run);
    if (sender && hasSent(sender, command.id)) await outbox.erase(record);
  }
}

/** Fails the calls that wait for these runs, stops the work that others do for them, and has their outposts erased. */
export async function bidFarewell(env: Environment, states: RunState[]): Promise<void> {
  if (env.domains?.sends && states.length > 0) await recallMessages(env.domains.border.outbox, states);
  await post(env, states.flatMap(lettersOf));
}

/** For a run that is about to be pruned, and will then no longer know of them. */
export const eraseOutposts = (env: Environment, state: RunState): Promise<void> => post(env, toOutposts(state));

/** Fails the calls whose messages were still in an erased actor's queue. */
export async function refuseQueued(env: Environment, bytes: Uint8Array): Promise<void> {
  let command: Command;
  try {
    command = decodeCommand(bytes);
  } catch (error) {
    if (hasCode(error, "STORE_CORRUPT")) return;
    throw error;
  }
  if (command.type === "message")
    await post(
      env,
      messagesIn(command).flatMap((each) => refusalOf(each.actor, each)),
    );
}
