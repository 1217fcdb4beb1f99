import { isDeepStrictEqual } from "node:util";
import { type Run, type RunEvent, TroupeError } from "#troupe";
import { hasEnded, quote } from "#troupe/internal";
import type { Answer } from "./shapes.ts";

/** What became of a question, as its run's history tells. */

const FIRST_READ = 64;

/** Reads ever more of the history's end, until `find` finds something there. */
async function findNearEnd<T>(run: Run, last: number, find: (events: RunEvent[]) => T | undefined) {
  let events: RunEvent[] = [];
  for (let end = last + 1, count = FIRST_READ; end > 1; count *= 4) {
    const from = Math.max(1, end - count);
    // A history that has been trimmed begins later than it is asked to.
    const earlier = (await run.history({ from, limit: end - from })).filter(({ seq }) => seq < end);
    if (earlier.length === 0) break;
    events = [...earlier.filter(({ type }) => type.startsWith("question.")), ...events];
    const found = find(events);
    if (found) return found;
    end = from;
  }
  return undefined;
}

/** A handler that refuses an answer asks the same again at once, under a new id. */
function refusedBefore(events: RunEvent[], questionId: string): Answer["refused"] {
  const asked = new Map(
    events.flatMap((event) => (event.type === "question.asked" ? [[event.questionId, event]] : [])),
  );
  const again = asked.get(questionId);
  if (!again) return undefined;
  for (const event of events.toReversed()) {
    if (event.type !== "question.answered" || event.seq > again.seq || event.path !== again.path) continue;
    const first = asked.get(event.questionId);
    if (!first) return undefined;
    if (isDeepStrictEqual(first.data, again.data)) return { questionId: event.questionId, value: event.data };
  }
  return undefined;
}

/** Throws if the run that was created then has been erased, and another has its id. */
export async function checkSameRun(run: Run, createdAt: number | undefined): Promise<void> {
  if (createdAt === undefined || (await run.status()).createdAt === createdAt) return;
  throw new TroupeError("UNKNOWN_RUN", `The run ${quote(run.id)} that asked has been erased, and another has its id.`);
}

export async function answerOf(run: Run, questionId: string): Promise<Answer> {
  const { seq, status, updatedAt, waiting, pruned } = await run.status({ all: true });
  if (pruned) return { status: "gone" };
  const open = waiting.find((wait) => wait.kind === "question" && wait.questionId === questionId);
  if (open?.kind === "question") {
    const refused = open.problem ? await findNearEnd(run, seq, (all) => refusedBefore(all, questionId)) : undefined;
    return { status: "open", refused };
  }
  const last = await findNearEnd(run, seq, (all) => all.findLast((event) => event.questionId === questionId));
  if (last?.type === "question.answered") return { status: "answered", value: last.data, at: last.at };
  if (last?.type === "question.withdrawn") return { status: "withdrawn", at: last.at };
  // A run that ends need not withdraw each of its questions.
  if (last) return hasEnded(status) ? { status: "withdrawn", at: updatedAt } : { status: "open" };
  const [first] = await run.history({ limit: 1 });
  if (first?.seq !== 1) return { status: "gone" };
  throw new TroupeError("UNKNOWN_QUESTION", `There is no question ${quote(questionId)} of run ${quote(run.id)}.`);
}
