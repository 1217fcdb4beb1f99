import { getToolName, isToolUIPart, type UIMessage } from "ai";
import { useState } from "react";
import { Icon } from "./icon.tsx";

export type Answer = (approvalId: string, approved: boolean, input: unknown) => void;

interface Input {
  order: string;
  amount?: number;
}

export function Part({ part, answer }: { part: UIMessage["parts"][number]; answer: Answer }) {
  if (part.type === "text") return <p className="text">{part.text}</p>;
  if (part.type === "reasoning")
    return (
      <details className="note">
        <summary>Reasoning</summary>
        {part.text}
      </details>
    );
  if (part.type === "file") {
    if (part.mediaType.startsWith("image/")) return <img src={part.url} alt={part.filename ?? "An attached image"} />;
    return (
      <p className="chip">
        <Icon name="clip" /> {part.filename ?? part.mediaType}
      </p>
    );
  }
  if (!isToolUIPart(part)) return null;

  const input = part.input as Input;
  if (part.state === "approval-requested") {
    return <Approval input={input} onAnswer={(approved, edited) => answer(part.approval.id, approved, edited)} />;
  }
  const what = getToolName(part) === "refund" ? `Refund of $${input.amount}` : `Order ${input.order}`;
  const how = part.state === "output-denied" ? "declined" : part.errorText;
  return <p className={`chip ${part.state}`}>{how ? `${what}: ${how}` : what}</p>;
}

function Approval({ input, onAnswer }: { input: Input; onAnswer: (approved: boolean, input: Input) => void }) {
  const [amount, setAmount] = useState(String(input.amount));
  return (
    <form
      className="approval"
      onSubmit={(event) => {
        event.preventDefault();
        onAnswer(true, { ...input, amount: Number(amount) });
      }}
    >
      <h3>Refund order {input.order}?</h3>
      <label>
        Amount in dollars
        <input
          type="number"
          min="0.01"
          step="0.01"
          required
          value={amount}
          onChange={({ target }) => setAmount(target.value)}
        />
      </label>
      <button className="primary">Approve</button>
      <button type="button" onClick={() => onAnswer(false, input)}>
        Decline
      </button>
    </form>
  );
}
