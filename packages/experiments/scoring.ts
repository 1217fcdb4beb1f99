import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { invalid, jsonOr } from "#actors/common";
import {
  type Actor,
  digest,
  hasEnded,
  isDefinition,
  isPlain,
  messageOf,
  type Params,
  TroupeError,
  workflow,
  type Workflow,
} from "#core";
import { exportsOf, statusIfAny, withImports } from "#host";
import { type RunResult, trials, type Troupe } from "#runtime";
import type { Case } from "./cases/case.ts";
import { type Spending, spendingOf } from "./spending.ts";

/** Higher is better. `true` counts as 1 and `false` as 0. */
export type Grade = number | boolean | { score: number | boolean; reason?: string };

export type Scorer = (result: RunResult & { params: Params; case?: Case }) => Grade | Promise<Grade>;

/**
 * A function; an executor or a workflow, which gets `{ output, params, case }` in a stored run of its own; or the path
 * of a module whose default export is one of these.
 */
export type Score = Scorer | Actor<never> | string;

export type ReadyScorer = {
  /** Tells it from another scorer, as far as that can be seen. */
  key: string;
} & ({ score: Scorer; judge?: undefined } | { judge: Workflow });

export interface Verdict {
  /** The scorer's key. */
  by: string;
  score?: number;
  reason?: string;
  /** Why there is no score. */
  error?: string;
  /** What the judge's run used. */
  spent?: Spending;
}

const LONGEST_TEXT = 1000;
const clipped = (text: string) => text.slice(0, LONGEST_TEXT).toWellFormed();

/** Text also equals the value that it spells, since a CSV file and a model can give only text. */
function equals(a: unknown, b: unknown): boolean {
  if (typeof a !== "string") return typeof b === "string" ? equals(b, a) : isDeepStrictEqual(a, b);
  return typeof b === "string" ? a.trim() === b.trim() : isDeepStrictEqual(jsonOr(a, a), b);
}

export const EQUALS_EXPECTED: ReadyScorer = {
  key: "expected",
  score({ output, case: { expected } = { input: undefined } }) {
    if (expected === undefined) throw new Error("Its case has no expected value.");
    return equals(output, expected);
  },
};

function prepare(score: unknown, code: string): ReadyScorer | undefined {
  if (typeof score === "function") return { key: digest(code), score: score as Scorer };
  if (!isDefinition(score)) return undefined;
  // Nodes take runs by their graph, and only one that has this very scorer may take these.
  const name = `scorer-${digest(code).slice(0, 8)}`;
  const judge = score.kind === "workflow" ? score : workflow(name).start(score).build();
  return { key: digest(`${judge.signature} ${code}`), judge };
}

export async function scorerOf(score: Score | undefined): Promise<ReadyScorer | undefined> {
  if (score === undefined) return undefined;
  if (typeof score !== "string") {
    const ready = prepare(score, "");
    if (!ready) throw invalid("score must be a function, an executor, a built workflow or the path of a module.");
    return ready;
  }
  const { default: exported } = await exportsOf(score);
  const digests = withImports([score]).map((file) => digest(readFileSync(file)));
  const ready = prepare(exported, digests.join());
  if (ready) return ready;
  throw new TroupeError(
    "INVALID_MODULE",
    `${score} has no default export that is a function, an executor or a workflow. Add: export default (result) => 1`,
  );
}

function readGrade(grade: unknown): Pick<Verdict, "score" | "reason" | "error"> {
  const { score, reason } = isPlain(grade) && "score" in grade ? grade : { score: grade, reason: undefined };
  if (typeof score === "boolean" || Number.isFinite(score))
    return { score: Number(score), ...(typeof reason === "string" && { reason: clipped(reason) }) };
  return { error: `Its score is no number, but ${typeof score === "number" ? score : `of type ${typeof score}`}.` };
}

const unscored = (why: string) => ({ error: `It could not be scored: ${clipped(why)}` });

/** The id of the judge's run. One that has failed stays as it is, and the next try gets an id of its own. */
async function idToJudge(troupe: Troupe, { id, createdAt }: RunResult, key: string): Promise<string> {
  const stem = `${id}-score-${digest(`${key} ${createdAt}`).slice(0, 6)}`;
  for (let attempt = 1; ; attempt++) {
    const candidate = attempt === 1 ? stem : `${stem}-${attempt}`;
    const earlier = await statusIfAny(troupe.run(candidate));
    const isSpent = earlier?.pruned ?? (earlier && earlier.status !== "done" && hasEnded(earlier.status));
    if (!isSpent) return candidate;
  }
}

/** Scores a run that is done. Gives nothing if its judge waits for someone. */
export async function verdictOn(
  troupe: Troupe,
  scorer: ReadyScorer,
  result: RunResult,
  ofCase: Case | undefined,
  { provider, model, leave }: Params,
): Promise<Verdict | undefined> {
  const by = scorer.key;
  const about = {
    params: await troupe.service(trials).settingsOf(result.id, "params"),
    ...(ofCase && { case: ofCase }),
  };
  if (!scorer.judge) {
    try {
      return { by, ...readGrade(await scorer.score({ ...result, ...about })) };
    } catch (error) {
      return { by, ...unscored(messageOf(error)) };
    }
  }
  // A judge reaches models as the sweep's runs do, but may not take their destructive actions unasked. It has their
  // tags, so that erasing by a tag also finds its copy of the output.
  const { tags, tenant, priority } = result;
  const start = {
    id: await idToJudge(troupe, result, by),
    options: { provider, model, leave },
    tags,
    tenant,
    priority,
  };
  const message = { output: result.output, ...about };
  await troupe.service(trials).start(scorer.judge, message, start, { varied: { params: [], options: [] } });
  const { status, output, error, usage } = await troupe.run(start.id).settled();
  if (!hasEnded(status)) return undefined;
  return { by, ...(error ? unscored(error.message) : readGrade(output)), spent: spendingOf(usage) };
}
