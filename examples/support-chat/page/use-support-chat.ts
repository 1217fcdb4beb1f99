import { Chat, useChat } from "@ai-sdk/react";
import { lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { useEffect, useState } from "react";
import { connect, isQueued, type Message } from "./connect.ts";

const RETRY_MS = 500;

/** `useChat`, for a chat that catches up with the server when it opens, and again whenever its stream breaks. */
export function useSupportChat(id: string) {
  const url = `/api/chat/${encodeURIComponent(id)}`;
  const [problem, setProblem] = useState<string>();
  const [isLoaded, setIsLoaded] = useState(false);
  const [breaks, setBreaks] = useState(0);
  const [{ transport, stop }] = useState(() => connect(id, url));
  const [chat] = useState(
    () =>
      new Chat<Message>({
        id,
        transport,
        onFinish({ messages, isAbort, isError, finishReason }) {
          // The next queued message now gets its reply.
          if (!isAbort && !isError && finishReason === "stop" && messages.some(isQueued))
            setBreaks((count) => count + 1);
        },
        sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
        onError({ message }) {
          const { code, message: problem } = refusalIn(message);
          setProblem(problem);
          // A message that was refused or failed stays on the page, for "Try again".
          if (!code || code === "INVALID_ANSWER") setBreaks((count) => count + 1);
        },
      }),
  );

  useEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;
    const lacksReply = () => chat.lastMessage?.role === "user";
    async function load() {
      const response = await fetch(url, { signal });
      if (!response.ok) throw new Error(await response.text());
      chat.messages = (await response.json()) as Message[];
      setIsLoaded(true);
    }
    async function catchUp() {
      // The server may not have got this message. If it has, the repeat counts once.
      if (lacksReply() && !chat.lastMessage?.metadata) return chat.sendMessage();
      await load();
      if (lacksReply()) await chat.resumeStream();
      // The reply may have ended between those two requests.
      if (chat.status === "ready" && lacksReply()) await load();
    }
    const retry = () => signal.aborted || setBreaks((count) => count + 1);
    const timer = setTimeout(() => void catchUp().catch(retry), breaks ? RETRY_MS : 0);
    return () => {
      clearTimeout(timer);
      leaving.abort();
    };
  }, [chat, url, breaks]);

  // This only closes the stream. The reply goes on, and is there when the chat is opened again.
  useEffect(() => () => void chat.stop(), [chat]);

  return {
    ...useChat({ chat }),
    isLoaded,
    problem,
    clearProblem: () => setProblem(undefined),
    /** Stops the model. The stream then ends by itself, with all that was kept. */
    stop: () => stop(chat.messages),
  };
}

/** A refusal and a failed reply both come as JSON. Any other error is a broken stream, which catching up mends. */
function refusalIn(text: string): { code?: string; message?: string } {
  return text.startsWith('{"error"') ? (JSON.parse(text) as { error: object }).error : {};
}
