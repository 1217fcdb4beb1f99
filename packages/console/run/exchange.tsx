import { useState } from "preact/hooks";
import type { SentRequest } from "#server/shapes";
import { counted, inline, isRecord } from "../data/format.ts";
import { messagesIn, replyIn, settingsIn } from "../data/messages.ts";
import { MessageView } from "../parts/message.tsx";
import { Tags } from "../parts/page.tsx";
import { Value } from "../parts/value.tsx";

/** The instructions and the last messages decide most of a reply. */
const LAST_MESSAGES = 3;

function Messages({ messages }: { messages: Record<string, unknown>[] }) {
  const [most, setMost] = useState(LAST_MESSAGES);
  const lead = messages[0]?.role === "system" ? 1 : 0;
  const left = messages.length - lead - most;
  const from = lead + (left > 1 ? left : 0);
  return (
    <>
      {messages.slice(0, lead).map((message) => (
        <MessageView key="instructions" message={message} />
      ))}
      {left > 1 && (
        <button class="more" onClick={() => setMost(most * 10)}>
          Show {counted(left, "earlier message")}
        </button>
      )}
      {messages.slice(from).map((message, index) => (
        <MessageView key={from + index} message={message} />
      ))}
    </>
  );
}

function Settings({ request }: { request: SentRequest }) {
  const { provider, model, ...others } = settingsIn(request);
  const entries = Object.entries(others);
  const isShort = ([, value]: [string, unknown]) => typeof value !== "object" && inline(value).length < 40;
  const long = entries.filter((entry) => !isShort(entry));
  const short = entries.filter(isShort).map(([name, value]) => `${name} ${inline(value)}`);
  return (
    <>
      <Tags words={[`${request.provider}/${request.model}`, ...short]} />
      {long.length > 0 && <Value value={Object.fromEntries(long)} />}
    </>
  );
}

/** What a model was sent, beside what its step gave. A call that failed has no `output`. */
export function Exchange({ request, output }: { request: SentRequest; output: unknown }) {
  const [{ tools = [] }, reply] = [request, replyIn(output)];
  return (
    <div class="exchange">
      <section aria-label="Prompt">
        <h3>Prompt</h3>
        <Settings request={request} />
        <Messages messages={messagesIn(request)} />
        {tools.length > 0 && (
          <details>
            <summary>
              {counted(tools.length, "tool")}: {inline(tools.map(({ name }) => name).join(", "))}
            </summary>
            <Value value={Object.fromEntries(tools.map(({ name, ...tool }) => [name, tool]))} />
          </details>
        )}
      </section>
      {output !== undefined && (
        <section aria-label="Reply">
          <h3>Reply</h3>
          {isRecord(output) && typeof output.finishReason === "string" && (
            <Tags words={[`finishReason ${output.finishReason}`]} />
          )}
          {reply ? (
            <>
              <MessageView message={reply} />
              <details>
                <summary>All its fields</summary>
                <Value value={output} />
              </details>
            </>
          ) : (
            <Value value={output} />
          )}
        </section>
      )}
    </div>
  );
}
