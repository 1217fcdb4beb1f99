import { useState } from "preact/hooks";
import type { Questions, Stages } from "#server/shapes";
import { withQuery } from "../data/client.ts";
import { useKept } from "../data/use-kept.ts";
import { useResource } from "../data/use-resource.ts";
import { keyOfQuestion, Question } from "../forms/question.tsx";
import { Empty, Heading, Pending, RunLink } from "../parts/page.tsx";
import { Pager, type Paging, ToFirstPage, usePaging } from "../parts/pager.tsx";
import { ShowMore } from "../parts/show-more.tsx";
import { Edits } from "../run/edits.tsx";

/** A page holds all of a run's questions, and a batch may ask thousands. */
const AT_FIRST = 50;

function QuestionList({ questions }: Pick<Questions, "questions">) {
  const [most, setMost] = useState(AT_FIRST);
  const cards = useKept(questions.slice(0, most), keyOfQuestion).map((each) => (
    <Question key={each.key} kept={each}>
      <span>
        in <RunLink id={each.item.runId} />
      </span>
      <span>{each.item.workflow}</span>
    </Question>
  ));
  return (
    <>
      {cards}
      <ShowMore what="questions" shown={most} total={questions.length} onShow={setMost} />
    </>
  );
}

function StageList({ runs }: Pick<Stages, "runs">) {
  return useKept(runs, ({ runId }) => runId).map(({ key, item, listed }) => (
    <Edits key={key} runId={key} linked revision={listed && item.versions.join()} />
  ));
}

/** Says why a page of a list is empty, unless the whole list is. */
function EmptyPage({ what, paging, next }: { what: string; paging: Paging; next?: string }) {
  if (paging.cursor === undefined && next === undefined) return null;
  return (
    <div class="card">
      <Empty icon="inbox" title={`No ${what} on this page`}>
        {paging.cursor === undefined ? "Older runs may have some." : <ToFirstPage paging={paging} />}
      </Empty>
    </div>
  );
}

export function InboxPage() {
  const [paging, editPaging] = [usePaging(), usePaging("edits")];
  const asked = useResource<Questions>(withQuery("questions", { limit: 25, cursor: paging.cursor }), { everyMs: 2000 });
  const staged = useResource<Stages>(withQuery("edits", { limit: 10, cursor: editPaging.cursor }), { everyMs: 3000 });
  const [questions, stages] = [asked.fresh ? asked.data : undefined, staged.fresh ? staged.data : undefined];
  const isWhole = [paging.cursor, editPaging.cursor, questions?.next, stages?.next, asked.error, staged.error].every(
    (each) => each === undefined,
  );
  return (
    <>
      <Heading title="Inbox" below="Open questions and staged edits. What comes while you look is added below." />
      {questions ? <QuestionList key={`q ${paging.cursor}`} {...questions} /> : <Pending error={asked.error} />}
      {questions?.questions.length === 0 && <EmptyPage what="open questions" paging={paging} next={questions.next} />}
      <Pager paging={paging} next={questions?.next} of="questions" />
      {stages ? (
        <StageList key={`e ${editPaging.cursor}`} {...stages} />
      ) : (
        questions && <Pending error={staged.error} />
      )}
      {stages?.runs.length === 0 && <EmptyPage what="staged edits" paging={editPaging} next={stages.next} />}
      <Pager paging={editPaging} next={stages?.next} of="edits" />
      {isWhole && questions?.questions.length === 0 && stages?.runs.length === 0 && (
        <div class="card">
          <Empty icon="inbox" title="Nothing needs an answer">
            A question shows here when a run calls <code>ctx.ask</code>, or needs an approval.
          </Empty>
        </div>
      )}
    </>
  );
}
