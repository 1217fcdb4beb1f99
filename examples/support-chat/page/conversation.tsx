import { convertFileListToFileUIParts, type FileUIPart, isToolUIPart } from "ai";
import { useState } from "react";
import { isQueued } from "./connect.ts";
import { Icon } from "./icon.tsx";
import { type Answer, Part } from "./part.tsx";
import { useSupportChat } from "./use-support-chat.ts";

const SUGGESTIONS = ["Where is order 1077?", "My teapot came cracked, order 1042", "How do returns work?"];

export function Conversation({ id, onSend }: { id: string; onSend: (title: string) => void }) {
  const chat = useSupportChat(id);
  const { messages, status } = chat;
  const [draft, setDraft] = useState("");
  const [files, setFiles] = useState<FileUIPart[]>([]);
  const isBusy = status === "submitted" || status === "streaming";
  const canSend = chat.isLoaded && (status === "ready" || (status === "error" && chat.problem !== undefined));

  function send(text: string) {
    if (!canSend || (!text && files.length === 0)) return;
    chat.clearProblem();
    onSend(text || (files[0]?.filename ?? "A file"));
    void chat.sendMessage(text ? { text, files } : { files });
    setDraft("");
    setFiles([]);
  }

  /** What is approved is the input that the call's part holds, so an edit goes there first. */
  const answer: Answer = (id, approved, input) => {
    chat.clearProblem();
    chat.setMessages((all) =>
      all.map((message) => ({
        ...message,
        parts: message.parts.map((part) =>
          isToolUIPart(part) && part.approval?.id === id ? { ...part, input } : part,
        ),
      })),
    );
    void chat.addToolApprovalResponse({ id, approved });
  };

  return (
    <main>
      <div className="scroller">
        <div className="thread" role="log" aria-busy={isBusy}>
          {chat.isLoaded && messages.length === 0 && (
            <section className="welcome">
              <h2>How can we help?</h2>
              <p>Try reloading the page, or killing the server, in the middle of a reply.</p>
              {SUGGESTIONS.map((text) => (
                <button key={text} onClick={() => send(text)}>
                  {text}
                </button>
              ))}
            </section>
          )}
          {[...messages.filter((each) => !isQueued(each)), ...messages.filter(isQueued)].map((message) => (
            <article key={message.id} className={message.role}>
              {message.parts.map((part, index) => (
                <Part key={index} part={part} answer={answer} />
              ))}
              {isQueued(message) && <p className="note">Waiting for the reply above</p>}
              {message.metadata?.failed && <p className="note problem">This got no reply</p>}
            </article>
          ))}
          {status === "submitted" && <p className="note working">Thinking…</p>}
          {status === "error" && !chat.problem && <p className="note working">Reconnecting…</p>}
          {chat.problem && (
            <p className="note problem" role="alert">
              {chat.problem}
            </p>
          )}
          {canSend && messages.length > 0 && (
            <button
              className="plain again"
              onClick={() => {
                chat.clearProblem();
                // With the id of what it replaces, a request that arrives twice counts once.
                void chat.regenerate({ messageId: messages.at(-1)?.id });
              }}
            >
              <Icon name="again" /> Try again
            </button>
          )}
        </div>
      </div>
      <form
        className="composer"
        onSubmit={(event) => {
          event.preventDefault();
          send(draft.trim());
        }}
      >
        {files.map((file) => (
          <button key={file.url} type="button" className="attached" title="Remove" onClick={() => setFiles([])}>
            {file.filename} ×
          </button>
        ))}
        <label className="attach">
          <Icon name="clip" />
          <input
            type="file"
            aria-label="Attach a file"
            accept="image/*,application/pdf,text/plain"
            onChange={({ target }) =>
              void convertFileListToFileUIParts(target.files ?? undefined).then((chosen) => {
                setFiles(chosen);
                target.value = "";
              })
            }
          />
        </label>
        <input
          aria-label="Message"
          placeholder="Write a message"
          value={draft}
          onChange={({ target }) => setDraft(target.value)}
          autoFocus
        />
        {isBusy ? (
          <button key="stop" type="button" className="primary round" aria-label="Stop" onClick={() => void chat.stop()}>
            <Icon name="stop" />
          </button>
        ) : (
          <button key="send" className="primary round" aria-label="Send" disabled={!canSend}>
            <Icon name="send" />
          </button>
        )}
      </form>
    </main>
  );
}
