import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Wait } from "#server/shapes";
import { isRecord } from "../data/format.ts";
import { useAction } from "../data/use-action.ts";
import { ActionButton } from "../parts/action-button.tsx";
import { Fields } from "./fields.tsx";
import { Problems } from "./problems.tsx";
import { placed, refusedAt } from "./refusals.ts";
import { type Field, fieldOf, isSame, schemaLike } from "./schema.ts";
import { type FormError, readForm, valueOf } from "./values.ts";

const MOST_BUTTONS = 4;

export interface AnswerFormProps {
  wait: Wait;
  question: unknown;
  /** The answer that `wait.problem` is about. */
  refused?: unknown;
  send: (value: unknown) => Promise<void>;
  /** Takes the place of the buttons once the question has closed. What was typed stays. */
  outcome?: ComponentChildren;
}

interface FrameProps extends Pick<AnswerFormProps, "wait" | "outcome"> {
  /** The field that a refusal is about, and where its value stands in the answer. */
  field: Field;
  base?: string;
  /** With no buttons, the form is submitted. */
  buttons?: { name: string; primary: boolean; value: unknown }[];
  /** Is given the value of the button that was pressed, if there are any. */
  send: (form: FormData, pressed?: unknown) => Promise<void>;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

function Frame({ wait: { problem }, outcome, field, base, buttons, send, tools, children }: FrameProps) {
  const [action, form] = [useAction(), useRef<HTMLFormElement>(null)];
  const dataOf = () => new FormData(form.current ?? undefined);
  const [earlier, setEarlier] = useState<FormError>();
  useLayoutEffect(() => void (problem && setEarlier(placed(problem, field, dataOf(), base))), []);

  function answer(pressed?: unknown) {
    const data = dataOf();
    setEarlier(undefined);
    action.run(async () => send(data, pressed).catch(refusedAt(field, data, base)));
  }

  return (
    <form
      ref={form}
      class="answer"
      onSubmit={(event) => {
        event.preventDefault();
        if (!buttons && !outcome) answer();
      }}
    >
      <fieldset disabled={Boolean(outcome)}>
        <Problems
          thrown={outcome ? undefined : (earlier ?? action.thrown)}
          error={outcome ? undefined : action.error}
          focus={!earlier}
        >
          {children}
        </Problems>
      </fieldset>
      {outcome || (
        <div class="actions">
          {buttons?.map(({ name, primary, value }, index) => (
            <ActionButton key={index} class={primary ? "button primary" : "button"} onClick={() => answer(value)}>
              {name}
            </ActionButton>
          )) ?? (
            <ActionButton class="button primary" busy={action.busy}>
              Send answer
            </ActionButton>
          )}
          {tools}
        </div>
      )}
    </form>
  );
}

function Plain({ wait, refused, send, outcome }: AnswerFormProps) {
  const field = fieldOf(wait.schema, "Answer", true, refused);
  if (field.kind !== "choice" || field.options.length > MOST_BUTTONS) {
    return (
      <Frame wait={wait} outcome={outcome} field={field} send={async (form) => send(valueOf(field, form))}>
        <Fields field={field} />
      </Frame>
    );
  }
  const options = [...field.options, ...(field.nullable ? [{ name: "None", value: null }] : [])];
  const buttons = options.map((option) => ({ ...option, primary: option.value === true }));
  return (
    <Frame wait={wait} outcome={outcome} field={NO_FIELD} buttons={buttons} send={(_, value) => send(value)}>
      {field.help && <small>{field.help}</small>}
    </Frame>
  );
}

const NO_FIELD: Field = { ...fieldOf({}, ""), kind: "fixed", value: undefined };
const REASON = { type: "string", description: "With No, the model hears this." };

/** Yes or no to a tool's call, with other arguments or a reason if the user wants. */
function Approval({ wait, question, refused, send, outcome }: AnswerFormProps) {
  const proposed = isRecord(question) && isRecord(question.args) ? question.args : undefined;
  const before = isRecord(refused) ? refused : {};
  const [edit, setEdit] = useState(isRecord(before.args) ? { args: before.args, asJson: false } : undefined);
  const [explains, setExplains] = useState(before.reason !== undefined);
  const reason = fieldOf(REASON, "Reason", false, before.reason);
  const args = edit && fieldOf(edit.asJson ? { type: "object" } : schemaLike(edit.args), "Arguments", true, edit.args);

  /** JSON can also add and remove arguments. It starts from what the fields hold. */
  function editAsJson(form: HTMLFormElement | null) {
    const typed = args && readForm(args, new FormData(form ?? undefined)).value;
    setEdit({ args: { ...edit?.args, ...(isRecord(typed) && typed) }, asJson: true });
  }

  async function decide(form: FormData, approved: unknown) {
    const edited = approved && args ? valueOf(args, form) : proposed;
    const verdict = { approved, args: isSame(edited, proposed) ? undefined : edited, reason: valueOf(reason, form) };
    await send(verdict.args === undefined && verdict.reason === undefined ? approved : verdict);
  }

  const tool = (name: string, onClick: (form: HTMLFormElement | null) => void) => (
    <button key={name} type="button" class="more" onClick={(event) => onClick(event.currentTarget.form)}>
      {name}
    </button>
  );
  const tools = (
    <span class="tools">
      {proposed && !edit && tool("Edit the arguments", () => setEdit({ args: proposed, asJson: false }))}
      {args?.kind === "group" && tool("Edit as JSON", editAsJson)}
      {edit && tool("Undo the edits", () => setEdit(undefined))}
      {!explains && tool("Give a reason", () => setExplains(true))}
    </span>
  );
  const buttons = [
    { name: edit ? "Yes, as edited" : "Yes", primary: true, value: true },
    { name: "No", primary: false, value: false },
  ];
  return (
    <Frame
      wait={wait}
      outcome={outcome}
      field={args ?? NO_FIELD}
      base="args"
      buttons={buttons}
      tools={tools}
      send={decide}
    >
      {args && <Fields key={args.kind} field={args} />}
      {explains && <Fields field={reason} />}
    </Frame>
  );
}

export function AnswerForm(props: AnswerFormProps) {
  const { type, properties } = props.wait.schema ?? {};
  const isApproval = String(type) === "boolean,object" && isRecord(properties) && "approved" in properties;
  return isApproval ? <Approval {...props} /> : <Plain {...props} />;
}
