import {
  actorQueue,
  currentMessage,
  executorOfActor,
  fault,
  HUB,
  type Place,
  quote,
  type RunState,
  storageKey,
  TroupeError,
} from "#core";
import { addressed, commandFor, newCommand } from "../cluster/commands.ts";
import { decodeParcel } from "../domains/messages.ts";
import type { Environment } from "../environment.ts";
import { erase, type Eraser } from "./erase.ts";
import { ERASED_MESSAGE } from "./farewell.ts";

/** Erasing across domains. */

/** If the actor's place is in another domain: recalls the messages that wait to go there, and sends word to erase it. */
export async function eraseAbroad({ domains }: Environment, id: string, place: Place): Promise<boolean> {
  const address = { run: id, queue: actorQueue(executorOfActor(id)), place };
  const parcel = await domains?.parcelFor(address, newCommand({ type: "erase" }));
  if (!domains || !parcel) return false;
  if (!domains.border.isHub && (await domains.routes.known(place)) === HUB)
    throw new TroupeError(
      "ACCESS_DENIED",
      `A board may not erase ${quote(id)}, which lives at the hub. Erase it there.`,
    );
  const { outbox } = domains.border;
  const lane = storageKey(id);
  for (let record = await outbox.next(lane, 0); record; record = await outbox.next(lane, record.position)) {
    await domains.outbox.bounce(decodeParcel(record.bytes), { error: fault("CANCELLED", ERASED_MESSAGE) });
    await outbox.erase(record);
  }
  await domains.outbox.add(parcel);
  return true;
}

/**
 * Erases an actor at another domain's word, and gives whether that is done. `sender` is the seed of an erased run whose
 * outpost it is. Other runs may share an outpost, but only one that has no state, so it goes as soon as they have had
 * their replies. Their later letters wait behind this one.
 */
export async function eraseForSender(node: Eraser, id: string, sender: string | undefined): Promise<boolean> {
  const { backend, store } = node.env;
  const { state } = await store.load(storageKey(id));
  if (sender !== undefined && state?.inbox) {
    const isSenders = (message: string) => message.startsWith(`${sender}/`);
    const { pending, handled } = state.inbox;
    if (![...pending, ...handled.keys()].some(isSenders)) return true;
    if (worksForOthers(state, isSenders)) {
      const message = currentMessage(state)?.delivery?.id;
      if (message !== undefined && isSenders(message))
        await backend.commands.post(addressed(state, commandFor(state, { type: "interrupt", actor: id, message })));
      return false;
    }
  }
  await erase(node, { ids: [id] });
  return true;
}

function worksForOthers({ inbox, outbox }: RunState, isSenders: (message: string) => boolean): boolean {
  const replies = [...outbox.values()].flatMap(({ request }) => (request.type === "reply" ? request.id : []));
  return ![...(inbox?.pending ?? []), ...replies].every(isSenders);
}
