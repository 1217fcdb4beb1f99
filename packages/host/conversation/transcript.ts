import { type ConversationMessage, isRegeneration, toConversation, toMessage, userEntries } from "#actors/agents";
import { checkOptions, quote, TroupeError, wholeNumber } from "#core";
import { isContentPart } from "#models";
import type { InboxView } from "#runtime";
import type { Reader } from "./reader.ts";

/** The transcript as a reader sees it: the turns that have ended, the one under way, and the messages that wait. */

export interface MessagePage {
  limit?: number;
  before?: string;
}

const DEFAULT_LIMIT = 100;

/** A message whose turn has not begun. Of one that has yet to pass an agent's `prompt`, only text and files are shown. */
function asSent(sent: unknown, { id, sentAt }: InboxView["pending"][number], takesContent: boolean) {
  const isContent = typeof sent === "string" || (Array.isArray(sent) && sent.every(isContentPart));
  if (!(takesContent || isContent) || isRegeneration(sent)) return [];
  try {
    return userEntries(toConversation(sent), id, sentAt).map((entry) => toMessage(entry));
  } catch {
    // Its turn will fail, and tell its sender why.
    return [];
  }
}

async function* backwards(reader: Reader, takesContent: boolean): AsyncGenerator<ConversationMessage, void> {
  const inbox = await reader.inbox();
  if (!inbox) return;
  const committed = reader.committed();
  let { value: last } = await committed.next();
  // The state was read later, so turns that were pending may have ended meanwhile.
  const pending = inbox.pending.slice(inbox.pending.findIndex(({ id }) => id === last?.turn) + 1);
  for (const turn of pending.reverse()) {
    const sent = await turn.value();
    const told = turn.isCurrent ? await reader.toldOf(turn) : [];
    yield* (told.length > 0 ? told : asSent(sent, turn, takesContent)).reverse();
    if (!turn.isCurrent || !isRegeneration(sent)) continue;
    while (last && last.role !== "user") ({ value: last } = await committed.next());
    // It is being tried again.
    if (last) delete last.failed;
  }
  if (last) yield last;
  yield* committed;
}

/** The last `limit` messages before the one with the id `before`, oldest first. */
export async function readMessages(reader: Reader, page: MessagePage, takesContent = false) {
  checkOptions("messages()", page, { limit: wholeNumber(1), before: "string" });
  const { limit = DEFAULT_LIMIT, before } = page;
  const found: ConversationMessage[] = [];
  let reached = before === undefined;
  for await (const message of backwards(reader, takesContent)) {
    if (reached && found.push(message) === limit) break;
    reached ||= message.id === before;
  }
  if (reached) return found.reverse();
  throw new TroupeError("INVALID_ARGUMENT", `${quote(reader.run.id)} has no message ${quote(before ?? "")}.`);
}
