import type { Storage } from "#core";
import { noReplyTo } from "./failed-turns.ts";
import { entriesOf, type Entry, type Memory, type Page, pagesOf, putPage } from "./memory.ts";

/** A conversation as it was at one of its turns. It is made from the transcript, which outlasts the run's history. */
export interface Branch {
  /** The user's message of that turn. */
  question: Entry;
  /** Stores a copy of the pages under this run, and gives the state that goes with them. */
  storeUnder(run: string): Promise<Memory>;
}

interface Source {
  memory: Memory | undefined;
  /** Those of the turns that have failed since. */
  failed: Entry[];
  createdAt: number;
}

const beginsTurn = ({ id, turn }: Entry) => id === turn;

/** `at` names a message or a turn, by default the last. Gives nothing if there is none. */
export async function branchAt(
  store: Storage,
  { memory = { messages: [] }, failed, createdAt }: Source,
  at: string | undefined,
  keepsReply: boolean,
): Promise<Branch | undefined> {
  const pages: Page[] = [];
  for await (const page of pagesOf(store, memory)) pages.unshift(page);
  const all = [...pages.flatMap(({ messages }) => messages), ...entriesOf(memory.messages), ...failed].map(
    (entry): Entry => ({ at: createdAt, ...entry }),
  );
  const named = at === undefined ? all.length - 1 : all.findIndex(({ id, turn }) => id === at || turn === at);
  const next = all.findIndex((entry, index) => index > named && beginsTurn(entry));
  const throughReply = next < 0 ? all : all.slice(0, next);
  const asked = throughReply.findLastIndex(({ role }) => role === "user");
  const question = all[asked];
  if (named < 0 || !question) return undefined;
  const kept = keepsReply ? throughReply : [...all.slice(0, asked + 1), noReplyTo(question)];

  async function storeUnder(run: string): Promise<Memory> {
    let [past, paged]: [Pick<Memory, "earlier" | "summary">, number] = [{}, 0];
    for (const { messages, summary, gap = 0 } of pages) {
      // A later turn stored this page, and its summary may tell of what came after the fork's turn.
      if (paged + messages.length + gap > asked) return { ...past, messages: kept.slice(paged) };
      const page = { messages: kept.slice(paged, (paged += messages.length)), earlier: past.earlier, summary, gap };
      past = { earlier: await putPage(store, run, page), summary };
    }
    const { summary, summarised = 0 } = memory;
    return { ...past, ...(paged + summarised <= asked && { summary, summarised }), messages: kept.slice(paged) };
  }
  return { question, storeUnder };
}
