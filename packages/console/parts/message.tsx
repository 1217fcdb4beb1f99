import type { ComponentChildren } from "preact";
import { callsIn, contentText, speakerOf } from "../data/messages.ts";
import { Icon } from "./icon.tsx";
import { Text } from "./value.tsx";

interface MessageProps {
  message: Record<string, unknown>;
  /** Follows the speaker's name. */
  aside?: ComponentChildren;
}

/** One message to or from a model. */
export function MessageView({ message, aside }: MessageProps) {
  const { role, reasoning, isError, editedArgs } = message;
  const text = contentText(message.content);
  return (
    <div class="message" data-role={String(role)} data-error={isError === true || undefined}>
      <div class="speaker">
        <span>{speakerOf(message)}</span>
        {aside}
      </div>
      {typeof reasoning === "string" && reasoning !== "" && (
        <details class="muted">
          <summary>Reasoning</summary>
          <Text text={reasoning} />
        </details>
      )}
      {editedArgs !== undefined && <small>Its arguments were changed to {JSON.stringify(editedArgs)}</small>}
      {text !== "" && <Text text={text} />}
      {callsIn(message).map((call, index) => (
        <code key={index} class="call">
          <Icon name="arrow" />
          <Text text={call} />
        </code>
      ))}
    </div>
  );
}
