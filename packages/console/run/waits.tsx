import { useState } from "preact/hooks";
import type { Run, Wait } from "#server/shapes";
import { post, runPath } from "../data/client.ts";
import { useAction } from "../data/use-action.ts";
import { useKept } from "../data/use-kept.ts";
import { useResource } from "../data/use-resource.ts";
import { Fields } from "../forms/fields.tsx";
import { keyOfQuestion, Question } from "../forms/question.tsx";
import { fieldOf } from "../forms/schema.ts";
import { valueOf } from "../forms/values.ts";
import { ActionButton } from "../parts/action-button.tsx";
import { Dialog } from "../parts/dialog.tsx";
import { Icon } from "../parts/icon.tsx";
import { announce, Notice, RunLink, When } from "../parts/page.tsx";
import { ShowMore } from "../parts/show-more.tsx";

const AT_FIRST = 3;
const SIGNAL_VALUE = fieldOf(undefined, "Value", false);

interface SignalProps {
  runId: string;
  name: string;
  isAwaited: boolean;
  onClose: () => void;
}

function SignalDialog({ runId, name, isAwaited, onClose }: SignalProps) {
  async function send(form: FormData) {
    await post(runPath(runId, "signal"), { name, value: valueOf(SIGNAL_VALUE, form) });
    announce(`The signal ${name} is stored.`);
  }
  return (
    <Dialog title={`Send the signal ${name}`} verb={isAwaited ? "Send" : "Send anyway"} submit={send} onClose={onClose}>
      <Fields field={SIGNAL_VALUE} />
      {!isAwaited && (
        <Notice tone="waiting">
          The run no longer waits for <code>{name}</code>. If you send it, it is kept until the run waits for it again.
        </Notice>
      )}
    </Dialog>
  );
}

function Awaited({ wait: { kind, name = "", reason = "", until }, onSend }: { wait: Wait; onSend: () => void }) {
  const when = until !== undefined && <When time={until} />;
  if (kind === "node") return <>{reason.replace(/^It /, "")}</>;
  if (kind === "timer")
    return (
      <>
        {(until ?? 0) > Date.now() ? "goes on" : "was due to go on"} {when}.
      </>
    );
  if (kind === "actor") {
    return (
      <>
        waits for the keyed actor <RunLink id={name} />.
      </>
    );
  }
  return (
    <>
      waits for the signal <code>{name}</code>
      {when && <>, which times out {when}</>}.{" "}
      <ActionButton class="more" does={name} onClick={onSend}>
        Send it
      </ActionButton>
    </>
  );
}

/** What can be done for a run that no live node takes. */
function WithoutNode({ run, problem }: { run: Run; problem?: string }) {
  const action = useAction();
  async function resume() {
    await post(runPath(run.id, "resume"));
    announce("The run is offered to the nodes again.");
  }
  return (
    <div class="remedy">
      <div>
        <p class="muted">
          It goes on once such a node is up: <code>troupe node FILE</code> starts one.
        </p>
        {(action.error ?? problem) && (
          <p class="text failed toned" role="alert">
            It could not be resumed. {action.error ?? problem}
          </p>
        )}
      </div>
      {!run.actor && run.status !== "paused" && (
        <ActionButton does="resume" busy={action.busy} onClick={() => action.run(resume)}>
          <Icon name="play" />
          Resume
        </ActionButton>
      )}
    </div>
  );
}

const isQuestion = ({ kind }: Wait) => kind === "question";

/** All that a run is waiting for, with the means to give it. */
export function Waits({ run }: { run: Run }) {
  const { id, createdAt, omitted = {} } = run;
  const [most, setMost] = useState({ asked: AT_FIRST, others: AT_FIRST });
  // A run's status leaves out most waits of a large batch, so they are read once the user has come to them.
  const askedInBrief = run.waiting.filter(isQuestion).length;
  const othersInBrief = run.waiting.length - askedInBrief;
  const { question: askedOmitted = 0, ...rest } = omitted;
  const othersOmitted = Object.values(rest).reduce((sum, count) => sum + count, 0);
  const needsAll =
    (askedOmitted > 0 && most.asked > askedInBrief) || (othersOmitted > 0 && most.others > othersInBrief);
  const full = useResource<Run>(needsAll ? `${runPath(id)}?all=true` : undefined, { revision: run.seq, everyMs: 5000 });
  const { waiting, questions } = (needsAll && full.data) || run;

  const others = waiting.filter((wait) => !isQuestion(wait)).slice(0, most.others);
  const absent = run.waiting.find(({ kind }) => kind === "node");
  const questionOf = ({ questionId }: Wait) => questions.find((each) => each.id === questionId)?.question;
  const asked = waiting.filter(isQuestion).slice(0, most.asked);
  const kept = useKept(
    asked.map((wait) => ({ ...wait, runId: id, runCreatedAt: createdAt, question: questionOf(wait) })),
    keyOfQuestion,
  );
  // The dialog belongs to the signal's name, and not to a row, which another signal may take over.
  const [signal, setSignal] = useState<string>();
  return (
    <>
      {kept.map((each) => (
        <Question key={each.key} kept={each} />
      ))}
      <ShowMore
        what="questions"
        shown={most.asked}
        total={askedInBrief + askedOmitted}
        onShow={(asked) => setMost({ ...most, asked })}
      />
      {others.length > 0 && (
        <Notice tone="waiting">
          {others.map((wait, index) => (
            <div key={index}>
              <strong>{wait.path}</strong> <Awaited wait={wait} onSend={() => setSignal(wait.name)} />
            </div>
          ))}
          <ShowMore
            what="waits"
            shown={most.others}
            total={othersInBrief + othersOmitted}
            onShow={(others) => setMost({ ...most, others })}
          />
          {absent && <WithoutNode run={run} problem={absent.problem} />}
        </Notice>
      )}
      {signal !== undefined && (
        <SignalDialog
          runId={id}
          name={signal}
          isAwaited={waiting.some(({ kind, name }) => kind === "signal" && name === signal)}
          onClose={() => setSignal(undefined)}
        />
      )}
    </>
  );
}
