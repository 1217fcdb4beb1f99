import type { Answer } from "#server/shapes";
import { toJson } from "../data/client.ts";
import { inline, isRecord, moment } from "../data/format.ts";
import { ActionButton } from "../parts/action-button.tsx";
import { Icon } from "../parts/icon.tsx";
import { focusMain } from "../parts/page.tsx";
import { optionName } from "./schema.ts";

/** What this tab sent, and whether that was taken. */
export interface Attempt {
  value: unknown;
  stored: boolean;
}

function wordsFor(given: unknown): string {
  const value: unknown = JSON.parse(toJson(given ?? null));
  if (!isRecord(value) || typeof value.approved !== "boolean") return optionName(value);
  const { approved, ...rest } = value;
  const details = Object.entries(rest).map(([name, inner]) => `${name}: ${inline(inner)}`);
  return details.length > 0 ? `${optionName(approved)} (${details.join(", ")})` : optionName(approved);
}

function whatHappened({ attempt, stored, until = Infinity }: OutcomeProps): string {
  if (!stored) return "The question had already closed.";
  const { status, value, at = Date.now() } = stored;
  if (status === "answered")
    return `${attempt ? "Another answer came first" : "It has been answered"}: ${wordsFor(value)}`;
  if (status === "gone") return "Its history has been removed, so how it closed is not known.";
  // With no node to close it, a question that has timed out still counts as open.
  if (at >= until) return `It timed out unanswered at ${moment(until)}.`;
  return status === "open" ? "The question had already closed." : "The run withdrew it unanswered.";
}

interface OutcomeProps {
  attempt?: Attempt;
  stored?: Answer;
  until?: number;
  onDismiss: () => void;
}

/** How a question closed. It stays until it is dismissed. */
export function Outcome(props: OutcomeProps) {
  const { attempt, onDismiss } = props;
  const tone = attempt ? (attempt.stored ? "done" : "failed") : "cancelled";
  return (
    <div class={`notice outcome ${tone}`} role={tone === "failed" ? "alert" : "status"}>
      <Icon name={tone} />
      <div>
        {attempt && (
          <strong>
            {attempt.stored ? "You answered" : "Your answer was not taken"}: {wordsFor(attempt.value)}
          </strong>
        )}
        {!attempt?.stored && <p>{whatHappened(props)}</p>}
      </div>
      <ActionButton class="more" onClick={() => (focusMain(), onDismiss())}>
        Dismiss
      </ActionButton>
    </div>
  );
}
