import { DefaultChatTransport, type UIMessage } from "ai";

export type Message = UIMessage<{ queued?: true; failed?: true }>;

export const isQueued = (message: Message) => message.metadata?.queued === true;

/** A chat's transport, and a Stop that names its message, since another tab may have a reply under way. */
export function connect(id: string, url: string) {
  const ownKey = `sent:${id}`;
  let sending: Promise<unknown> | undefined;

  const transport = new DefaultChatTransport<Message>({
    prepareSendMessagesRequest({ messages, trigger, messageId }) {
      const last = messages.at(-1);
      // This storage belongs to one tab, and outlasts a reload.
      if (last?.role === "user") sessionStorage.setItem(ownKey, last.id);
      // The server has the history, so there is no need to upload it, with its files, for every message.
      return { body: { id, messages: [last], trigger, messageId } };
    },
    fetch(...request) {
      const response = fetch(...request);
      sending = response.catch(() => undefined).finally(() => (sending = undefined));
      return response;
    },
  });

  async function stop(messages: Message[]) {
    const asked = messages.filter(({ role }) => role === "user");
    const own = asked.find((each) => isQueued(each) && each.id === sessionStorage.getItem(ownKey));
    const body = JSON.stringify({ messageId: (own ?? asked.findLast((each) => !isQueued(each)))?.id });
    sessionStorage.removeItem(ownKey);
    const post = () => fetch(`${url}/stop`, { method: "POST", headers: { "content-type": "application/json" }, body });
    // A regeneration can be stopped only once the server has it.
    await Promise.all([post(), sending?.then(post)]);
  }

  return { transport, stop };
}
