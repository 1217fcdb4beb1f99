import { useState } from "preact/hooks";
import type { Run } from "#server/shapes";
import { post, runPath } from "../data/client.ts";
import { contentText, messagesIn } from "../data/messages.ts";
import { go, link } from "../data/router.ts";
import { useStep } from "../data/use-step.ts";
import { TextField } from "../forms/fields.tsx";
import { Pairs, pairsIn, Permissions, permissionsIn } from "../forms/fork-fields.tsx";
import { textIn } from "../forms/values.ts";
import { Dialog } from "../parts/dialog.tsx";
import { announce } from "../parts/page.tsx";

interface ForkProps {
  runId: string;
  /** The id of one of the turn's messages. */
  at: string;
  /** A model's step, whose prompt has the agent's instructions. */
  seq?: number;
  /** Those that this conversation was given, if it is a fork itself. */
  instructions?: string;
  onClose: () => void;
}

const withPlainLines = (text: string) => text.replace(/\r\n?/g, "\n");

export function ConversationForkDialog({ onClose, ...props }: ForkProps) {
  // The conversation may go on while the form is open.
  const [{ runId, at, seq, instructions }] = useState(props);
  const { state, pending } = useStep(runId, instructions === undefined ? seq : undefined);
  if (pending) return null;
  const sent = state?.request && messagesIn(state.request).find(({ role }) => role === "system");
  const initial = withPlainLines(instructions ?? contentText(sent?.content));

  async function fork(form: FormData) {
    const [typed, params] = [withPlainLines(textIn(form, "instructions")), pairsIn(form, "param")];
    const { id } = await post<Run>(runPath(runId, "messages/fork"), {
      at,
      key: textIn(form, "key") || undefined,
      // The prompt has placeholders where the sanitizer hid something, so it must not replace the agent's own text.
      instructions: typed === initial ? undefined : typed,
      params: params.length > 0 ? Object.fromEntries(params) : undefined,
      ...permissionsIn(form),
    });
    announce(`Forked as ${id}.`);
    go(link("runs", id));
  }

  return (
    <Dialog title="Fork this turn" verb="Fork" submit={fork} onClose={onClose}>
      <p class="muted">
        A new conversation begins as this one did, and answers this turn's message anew. Its tools are the real ones.
        This conversation does not change.
      </p>
      <div class="field">
        <label for="instructions">Instructions</label>
        <textarea id="instructions" name="instructions" class="instructions" defaultValue={initial} />
        <small>
          {sent ? "These are as the model got them. " : ""}If you change nothing, the fork keeps the instructions that
          this conversation has.
        </small>
      </div>
      <fieldset class="section">
        <legend>Params</legend>
        <Pairs name="param" what="Name" add="Add a param" />
      </fieldset>
      <fieldset class="section">
        <legend>The fork</legend>
        <TextField label="Key" name="key" hint="A random one" />
        <Permissions />
      </fieldset>
    </Dialog>
  );
}
