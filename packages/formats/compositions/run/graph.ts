import {
  type Context,
  executor,
  type Executor,
  messageOf,
  quote,
  type Schema,
  TroupeError,
  workflow,
  type Workflow,
} from "#core";
import { type Held, hold, opened } from "../jobs/index.ts";
import { type BranchStep, type Composition, type Step, withChildren } from "../read/shapes.ts";
import { holds, pathsOf } from "./predicates.ts";
import { referencesIn } from "./references.ts";
import { INPUT, lookUp } from "./scope.ts";
import { childrenOf, type Engine, failureOf, type Host, produce, report, shown } from "./steps.ts";

/** What each top-level step hands to the next. */
interface Progress {
  startedAt: number;
  skipped: string[];
  /** The last step that ran and gave an output. */
  last?: string;
}

export interface Checks {
  input?: Schema;
  output?: (value: unknown) => Promise<void>;
}

async function choose(step: BranchStep, engine: Engine, ctx: Context): Promise<string[]> {
  const found = await lookUp(ctx, pathsOf(step.predicate));
  const warn = (path: string) => ctx.log.warn(`The branch ${quote(step.id)} compares ${path}, which has no value.`);
  let isTrue: boolean;
  try {
    isTrue = holds(step.predicate, found, warn);
  } catch (error) {
    throw failureOf(step, error);
  }
  const [taken, other] = isTrue ? [step.then, step.else] : [step.else, step.then];
  await report(ctx, engine, "composition.branch.evaluated", { step_id: step.id, taken: taken ?? "" });
  return other && other !== taken ? [other] : [];
}

async function visit(
  step: Step,
  children: Executor[],
  engine: Engine,
  progress: Progress,
  ctx: Context,
): Promise<Progress> {
  const { id } = step;
  const { skipped } = progress;
  const dependencies = step.depends_on ?? [];
  const isMarked = skipped.includes(id);
  if (isMarked || (dependencies.length > 0 && dependencies.every((other) => skipped.includes(other)))) {
    const reason = isMarked ? "a branch did not choose it" : "all that it depends on was skipped";
    await report(ctx, engine, "composition.step.skipped", { step_id: id, kind: step.kind, reason });
    return { ...progress, skipped: isMarked ? skipped : [...skipped, id] };
  }
  if (step.kind === "branch") return { ...progress, skipped: [...skipped, ...(await choose(step, engine, ctx))] };
  ctx.shared.set(id, await produce(step, children, engine, ctx));
  return { ...progress, last: id };
}

async function outputOf({ output }: Composition, { last }: Progress, ctx: Context): Promise<Held> {
  const id = output || last;
  const held = id === undefined ? undefined : await ctx.shared.get<Held>(id);
  if (held) return held;
  const problem = id === undefined ? "no step that gives one ran" : `the step ${quote(id)} was skipped`;
  throw new TroupeError("INVALID_OUTPUT", `The composition has no output: ${problem}.`);
}

function namedSteps({ steps, output }: Composition): Set<string> {
  const paths = withChildren(steps).flatMap((step) =>
    step.kind === "parallel"
      ? []
      : step.kind === "branch"
        ? pathsOf(step.predicate)
        : referencesIn([step.input, step.args]),
  );
  return new Set([output ?? "", ...paths.map((path) => path.split(".")[0] ?? "")]);
}

/** A chain with one executor for each top-level step, between one for the input and one for the output. */
export function compileComposition(name: string, composition: Composition, host: Host, checks: Checks = {}): Workflow {
  const engine: Engine = { named: namedSteps(composition), host, settings: composition.engine?.troupe ?? {} };
  const complete = (ctx: Context, { startedAt }: Progress, outcome: object) =>
    report(ctx, engine, "composition.completed", { composition: name, ...outcome, duration_ms: ctx.now() - startedAt });
  const link = <Out>(id: string, uses: Executor[], work: (progress: Progress, ctx: Context) => Promise<Out>) =>
    executor({
      id,
      uses,
      execute: (progress: Progress, ctx) =>
        work(progress, ctx).catch(async (error: unknown) => {
          if (!ctx.signal.aborted)
            await complete(ctx, progress, { output: null, error: messageOf(error).toWellFormed() });
          throw error;
        }),
    });

  const start = executor({
    id: INPUT,
    ...(checks.input && { input: checks.input }),
    async execute(input: unknown, ctx): Promise<Progress> {
      await host.preflight?.(ctx);
      const held = hold(input, "The input");
      ctx.shared.set(INPUT, held);
      await report(ctx, engine, "composition.started", { composition: name, input: shown(held) });
      return { startedAt: ctx.now(), skipped: [] };
    },
  });
  const steps = composition.steps.map((step) => {
    const children = childrenOf(step, engine);
    return link(step.id, children, (progress, ctx) => visit(step, children, engine, progress, ctx));
  });
  const end = link("(output)", [], async (progress, ctx) => {
    const held = await outputOf(composition, progress, ctx);
    const output = opened(held);
    await checks.output?.(output);
    await complete(ctx, progress, { output: shown(held), error: null });
    return output;
  });

  const builder = workflow(name).start(start);
  let previous: Executor<never, Progress> = start;
  for (const step of steps) {
    builder.edge(previous, step);
    previous = step;
  }
  return builder.edge(previous, end).build();
}
