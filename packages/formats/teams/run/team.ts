import {
  type Actor,
  type Context,
  executor,
  type Executor,
  hasCode,
  quote,
  TroupeError,
  workflow,
  type Workflow,
  type WorkflowBuilder,
} from "#core";
import { NO_USAGE } from "#models";
import { runRecorded, type Ending } from "./ending.ts";
import { type Input, inputSchema } from "./input.ts";
import { notify } from "./notifications.ts";
import { publishOutput } from "./output-trigger.ts";
import type { MemberPlan, StepPlan, TeamPlan } from "./plan.ts";
import { Progress } from "./progress.ts";
import { faultOf, STEPS_REPORT } from "./record.ts";
import { StepRun } from "./step.ts";
import { type Handover, type Outcome, perform, type Task } from "./task.ts";

/**
 * A team as a graph. `team:start` calls the child workflow `steps`, so that the kernel's timeout and budget can stop
 * that and leave the caller to settle the records. In it each step is an executor, which calls its agent's.
 */

function membersOf({ member }: StepPlan): MemberPlan[] {
  if (member.kind === "lookup") return member.candidates.concat(member.fallback ?? []);
  return member.kind === "routing"
    ? member.capabilities.map(({ agent }) => agent).concat(member.fallback ?? [])
    : [member];
}

/** The executors that take a team's tasks, each made on first use. */
class TaskExecutors {
  readonly #made = new Map<string, Executor<Task, Outcome>>();
  /** Agents and the executor that hands work on use each other, so this list is filled as they are made. */
  readonly #delegates: Actor[] = [];
  readonly #handover = executor({
    id: "team:delegate",
    uses: this.#delegates,
    execute: (handover: Handover, ctx) => this.#handOver(ctx, handover),
  });

  constructor(private readonly plan: TeamPlan) {}

  executorOf(member: MemberPlan): Executor<Task, Outcome> {
    const known = this.#made.get(member.id);
    if (known) return known;
    const roles = member.kind === "agent" ? [...member.delegates, ...(member.splitsWork ? [member.id] : [])] : [];
    const made = this.#make(member, roles.length > 0);
    this.#made.set(member.id, made);
    for (const delegate of roles.map((role) => this.executorOf(this.#member(role)))) {
      if (!this.#delegates.includes(delegate)) this.#delegates.push(delegate);
    }
    return made;
  }

  #member(id: string): MemberPlan {
    const member = this.plan.members.get(id);
    if (!member) throw new TroupeError("INVALID_GRAPH", `The team has no role ${quote(id)}.`);
    return member;
  }

  #make(member: MemberPlan, delegates: boolean): Executor<Task, Outcome> {
    const { plan } = this;
    if (member.kind === "team") {
      const nested = nestedTeam(`team:${member.id}/${member.name}`, member.team);
      return executor({
        id: member.id,
        uses: [nested],
        execute: (task: Task, ctx) => ctx.call(nested, task.fields ?? task.prompt),
      });
    }
    const { id, timeoutMs, concurrency } = member;
    const execute = (task: Task, ctx: Context) =>
      perform(ctx, { plan, agent: member, handOver: (handover) => ctx.call(this.#handover, handover) }, task);
    return executor({ id, timeoutMs, concurrency, uses: delegates ? [this.#handover] : undefined, execute });
  }

  assign(ctx: Context, member: MemberPlan, task: Task): Promise<Outcome> {
    return ctx.call(this.executorOf(member), task).catch((error: unknown) => {
      const fault = faultOf(error);
      if (hasCode(error, "TIMEOUT") && member.kind === "agent") {
        fault.message = `${quote(member.id)} timed out after ${member.timeoutMs / 1000} s, which is its limits.timeoutSeconds.`;
      }
      return { fault, usage: NO_USAGE };
    });
  }

  async #handOver(ctx: Context, { role, by, task }: Handover): Promise<Outcome> {
    const progress = new Progress(ctx, this.plan.name, `task:${ctx.uuid()}`, { name: role, delegatedBy: by });
    progress.start();
    const outcome = await this.assign(ctx, this.#member(role), task);
    progress.spend(outcome.usage);
    progress.note({ skippedServers: outcome.skippedServers });
    if ("fault" in outcome) progress.fail(outcome.fault.message);
    else progress.succeed({ output: outcome.output });
    progress.save({});
    return outcome;
  }
}

/** Every step sends its name, also when it was skipped or has failed, so that each join hears from all. */
function stepsOf(plan: TeamPlan): Workflow<null> {
  const taskExecutors = new TaskExecutors(plan);
  const begin = executor({ id: "team:begin", pure: true, execute: () => "" });
  const executors = new Map(
    plan.steps.map((step) => {
      const uses = [...new Set(membersOf(step))].map((member) => taskExecutors.executorOf(member));
      async function execute(_: unknown, ctx: Context): Promise<string> {
        await new StepRun(ctx, plan, step, (member, task) => taskExecutors.assign(ctx, member, task)).run();
        return step.name;
      }
      return [step.name, { step, actor: executor({ id: `step:${step.name}`, uses, execute }) }];
    }),
  );

  const budget = plan.maxTokens === undefined ? {} : { budget: { totalTokens: plan.maxTokens } };
  const builder = workflow("steps", { shared: "inherit", ...budget }).start<null>(begin);
  for (const { step, actor } of executors.values()) {
    const sources = [...step.dependsOn, ...(step.reads ?? [])].flatMap((name) => executors.get(name)?.actor ?? []);
    if (sources.length > 1) builder.join(sources, actor);
    else builder.edge(sources[0] ?? begin, actor);
  }
  return builder.build();
}

/** The end is an executor of its own, since a handler that fails would lose what it wrote to the records. */
function assemble<Out>(name: string, plan: TeamPlan, conclude: (ending: Ending) => Out): WorkflowBuilder<Input> {
  const steps = stepsOf(plan);
  const start = executor({
    id: "team:start",
    input: inputSchema(plan),
    uses: [steps],
    execute: (input: Input, ctx) =>
      runRecorded(ctx, plan, input, () => ctx.call(steps, null, { timeoutMs: plan.timeoutMs })),
  });
  const end = executor({
    id: "team:end",
    async execute(ending: Ending, ctx) {
      await Promise.all([publishOutput(ctx, plan, ending), notify(ctx, plan, ending)]);
      return conclude(ending);
    },
  });
  return workflow(name, { reports: { steps: STEPS_REPORT, conditions: "value" } })
    .start(start)
    .edge(start, end);
}

function nestedTeam(name: string, plan: TeamPlan): Workflow<Input | string, Outcome> {
  const conclude = ({ output, fault, usage }: Ending): Outcome => (fault ? { fault, usage } : { output, usage });
  return assemble(name, plan, conclude).build() as Workflow<Input | string, Outcome>;
}

/** Takes the team's inputs and gives its rendered output. It is not yet built, so that triggers can be added. */
export function teamWorkflow(plan: TeamPlan): WorkflowBuilder<Input> {
  return assemble(plan.name, plan, ({ output, fault }) => {
    if (!fault) return output;
    throw Object.assign(new TroupeError(fault.code, `${fault.reason}: ${fault.message}`), {
      reason: fault.reason,
      executor: fault.step ?? plan.name,
    });
  });
}
