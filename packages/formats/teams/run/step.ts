import { type Context, quote } from "#core";
import { applyPolicy } from "./context-policy.ts";
import { type Input, readInput } from "./input.ts";
import { extractJson } from "./json.ts";
import type { AgentPlan, ContextPolicy, Field, MemberPlan, StepPlan, TeamPlan } from "./plan.ts";
import { Progress } from "./progress.ts";
import { asLines, renderField, templateData } from "./prompts.ts";
import { faultOf, readSteps, stepKey, type Steps, TeamError } from "./record.ts";
import { lookUp, lookupsBefore, releaseAgent, route } from "./selection.ts";
import type { Outcome, Task } from "./task.ts";
import { isTruthy, MissingValueError, referencesOf } from "./template/index.ts";
import { validate } from "./validation.ts";

export type Assign = (member: MemberPlan, task: Task) => Promise<Outcome>;

const DEFAULT_REPEATS = 10;

const agentOf = (member: StepPlan["member"]): AgentPlan | undefined => (member.kind === "agent" ? member : undefined);

/** One step of one run, from its condition to the end of its loop. */
export class StepRun {
  readonly #progress: Progress;
  #input: Input = {};
  #steps: Steps = {};

  constructor(
    private readonly ctx: Context,
    private readonly plan: TeamPlan,
    private readonly step: StepPlan,
    private readonly assign: Assign,
  ) {
    this.#progress = new Progress(ctx, plan.name, stepKey(step.name), { name: step.name });
  }

  /** A failure is recorded and not thrown, so that the steps under way can finish. */
  async run(): Promise<void> {
    const { ctx, plan, step } = this;
    [this.#input, this.#steps] = await Promise.all([readInput(ctx, plan), readSteps(ctx)]);
    if (plan.steps.some(({ name }) => this.#steps[stepKey(name)]?.phase === "Failed")) return;
    try {
      if (step.condition && !this.#holds(step.condition)) return this.#progress.save({ phase: "Skipped" });
      await this.#work();
    } catch (error) {
      const fault = faultOf(error);
      this.#progress.fail(fault.message);
      ctx.shared.append("faults", { ...fault, step: step.name });
    }
    releaseAgent(ctx);
  }

  get #current(): Steps {
    return { ...this.#steps, [this.#progress.key]: this.#progress.record };
  }

  /** Files rely on a condition being false when a value is missing, as when it reads a skipped step's data. */
  #holds(condition: Field): boolean {
    try {
      return isTruthy(renderField(condition, templateData(this.plan, this.#input, this.#current, "plain")));
    } catch (error) {
      if (!((error as Error).cause instanceof MissingValueError)) throw error;
      const message = `${faultOf(error).message} It counts as false.`;
      this.ctx.log.warn(message);
      this.#progress.note({ message });
      return false;
    }
  }

  async #work(): Promise<void> {
    const { loop } = this.step;
    const member = await this.#member();
    for (let iterations = 0; ; iterations++) {
      if (loop) this.#progress.note({ iterations });
      await this.#produce(member);
      const isLast = iterations >= (loop?.maxRepeats ?? Infinity);
      if (!loop || isLast || !this.#holds(loop.condition)) return this.#progress.save({});
      if (loop.maxRepeats === undefined && iterations >= DEFAULT_REPEATS) {
        const advice = "Set loop.maxIterations to let it go on longer, or to end it there without failing.";
        const message = `its loop's condition still holds after ${iterations} repeats. ${advice}`;
        throw new TeamError({ reason: "StepFailed", code: "MAX_VISITS", message });
      }
      this.#steps = await readSteps(this.ctx);
    }
  }

  async #member(): Promise<MemberPlan> {
    const { ctx, plan } = this;
    const { member } = this.step;
    if (member.kind === "lookup") {
      const agent = await lookUp(ctx, member, lookupsBefore(plan, this.step, this.#steps));
      this.#progress.note({ resolvedAgent: agent.name });
      return agent;
    }
    if (member.kind !== "routing") return member;
    const { agent, ...choice } = await route(ctx, plan, member, this.#input, this.#progress.spend);
    this.#progress.note({ resolvedAgent: agent.name, ...choice });
    return agent;
  }

  /** Makes attempts until an output passes. */
  async #produce(member: MemberPlan): Promise<void> {
    const { ctx, plan, step } = this;
    const [progress, agent] = [this.#progress, agentOf(member)];
    const task = await this.#task(agent);
    for (let feedback = ""; ;) {
      progress.start();
      const outcome = await this.assign(member, { ...task, prompt: task.prompt + feedback });
      progress.spend(outcome.usage);
      progress.note({ skippedServers: outcome.skippedServers });
      if ("fault" in outcome) throw new TeamError(outcome.fault);

      const { output, artifacts = {} } = outcome;
      const finding =
        step.validation && (await validate(ctx, step.validation, { plan, agent, step: step.name, output }));
      if (finding) progress.spend(finding.usage);
      if (finding?.reason === undefined) return this.#accept(agent, output, artifacts);
      this.#reject(finding.reason.toWellFormed());
      feedback =
        `\nYour last answer was not accepted: ${finding.reason}\nAnswer again in full, with that corrected.\n`.toWellFormed();
    }
  }

  #reject(reason: string): void {
    const validationAttempts = (this.#progress.record.validationAttempts ?? 0) + 1;
    this.#progress.note({ validationAttempts, validationMessage: reason });
    if (validationAttempts <= (this.step.validation?.retries ?? 0)) return this.#progress.retry(reason);
    throw new TeamError({ reason: "StepFailed", code: "VALIDATION_FAILED", message: `validation failed: ${reason}` });
  }

  async #accept(agent: AgentPlan | undefined, raw: string, artifacts: Record<string, string>): Promise<void> {
    const { policy, outputSchema, validation } = this.step;
    const reshapes = policy !== undefined && policy.strategy !== "full";
    const fields = {
      output: reshapes ? await this.#reshaped(policy, agent, raw) : raw,
      rawOutput: reshapes ? raw : undefined,
      outputJSON: outputSchema && extractJson(raw),
      ...(Object.keys(artifacts).length > 0 && { artifacts: { ...this.#progress.record.artifacts, ...artifacts } }),
    };
    this.#progress.succeed(fields, validation !== undefined);
  }

  async #reshaped(policy: ContextPolicy, agent: AgentPlan | undefined, output: string): Promise<string> {
    const { text, usage } = await applyPolicy(this.ctx, policy, { plan: this.plan, agent, output });
    this.#progress.spend(usage);
    return text;
  }

  /** The steps as this one's prompt sees them: under the team's default policy, where that applies. */
  async #seenSteps(fields: Field[], agent: AgentPlan | undefined): Promise<Steps> {
    const { defaultPolicy, steps } = this.plan;
    const seen = this.#current;
    if (!defaultPolicy) return seen;
    const paths = fields.flatMap(({ template }) => referencesOf(template).map(({ path }) => path));
    for (const { name, alias, policy } of steps) {
      const record = seen[stepKey(name)];
      const isRead = paths.some(
        ([root = "steps", step = name, part = "output"]) =>
          root === "steps" && [name, alias].includes(step) && part === "output",
      );
      if (policy || !isRead || !record?.output || name === this.step.name || this.step.dependsOn.includes(name))
        continue;
      seen[stepKey(name)] = {
        ...record,
        rawOutput: record.output,
        output: await this.#reshaped(defaultPolicy, agent, record.output),
      };
    }
    return seen;
  }

  async #lines(agent: AgentPlan | undefined): Promise<[string, string][]> {
    const { inputs, member } = this.step;
    if (!Array.isArray(inputs)) return Object.entries(this.#input);
    const seen = await this.#seenSteps(
      inputs.map(([, field]) => field),
      agent,
    );
    const data = templateData(this.plan, this.#input, seen, member.kind === "team" ? "plain" : "prompt");
    return inputs.map(([key, field]) => [key, renderField(field, data)]);
  }

  async #task(agent: AgentPlan | undefined): Promise<Task> {
    const { name, inputs, outputSchema, outputArtifacts, inputArtifacts } = this.step;
    const lines = await this.#lines(agent);
    if (!agent) return { prompt: "", fields: Object.fromEntries(lines) };

    const task: Task = { prompt: inputs === "json" ? JSON.stringify(this.#input) : asLines(lines) };
    if (outputSchema) {
      task.prompt += `\nAnswer with valid JSON that conforms to this schema:\n${outputSchema.text}`;
      task.mock = { schema: outputSchema.json };
    }
    const located = inputArtifacts.flatMap(({ local, step, name: wanted }): [string, string][] => {
      const { artifacts = {} } = this.#current[stepKey(step)] ?? {};
      const location = Object.hasOwn(artifacts, wanted) ? artifacts[wanted] : undefined;
      if (location === undefined)
        this.ctx.log.warn(`The step ${quote(step)} has left no ${quote(wanted)} for ${quote(name)}.`);
      return location === undefined ? [] : [[local, location]];
    });
    if (located.length + outputArtifacts.length > 0)
      task.files = { step: name, outputs: outputArtifacts, inputs: located };
    return task;
  }
}
