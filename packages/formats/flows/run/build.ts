import {
  type Context,
  ensure,
  type Executor,
  executor,
  quote,
  storage,
  TroupeError,
  type Workflow,
  workflow,
  type WorkflowBuilder,
} from "#core";
import { afterAll } from "#formats/common";
import { type Edge, type Flow, nodesIn, ownersIn, type Part, within } from "../read/model.ts";
import { evaluate } from "./evaluate.ts";
import { seedMemory } from "./memory.ts";
import { flowNodeExecutor } from "./node.ts";
import { begin, readRecord, readUnhandled } from "./records.ts";
import { ENTRY, firedIn, type Signal } from "./signals.ts";
import { needsLimiter, limiter } from "./limiter.ts";
import { loopUnit, subflowUnit } from "./units.ts";
import { keep, restore } from "./values.ts";

type Actor = Executor<unknown>;

/** Where a part takes its message, and where it sends its own. */
interface Ends {
  first: Actor;
  last: Actor;
}

const starter = (flow: Flow): Actor =>
  executor({
    id: "(start)",
    async execute(input: unknown, ctx): Promise<Signal> {
      begin(ctx, await keep(ctx, input, "input"));
      await seedMemory(ctx, flow);
      return { fired: [{ edge: ENTRY }] };
    },
  });

async function lastOutput(ctx: Context, { parts }: Flow): Promise<unknown> {
  for (const { id } of parts.flatMap(nodesIn).reverse()) {
    const { outcome, output } = await readRecord(ctx, id);
    if (outcome !== "succeeded" || !output) continue;
    return "value" in output ? output.value : ctx.step("output", async () => restore(ctx.service(storage), output));
  }
}

const finisher = (flow: Flow): Actor =>
  executor({
    id: "(end)",
    async execute(_: unknown, ctx) {
      const [first, ...others] = await readUnhandled(ctx);
      if (first) {
        const [id, { code, message }] = first;
        const also = others.length > 0 ? ` Also failed: ${others.map(([other]) => quote(other)).join(", ")}.` : "";
        throw Object.assign(new TroupeError(code, message + also), { executor: id });
      }
      // As a child, a workflow that gives nothing would stop what follows it.
      return (await (flow.output ? evaluate(ctx, flow, { template: flow.output }) : lastOutput(ctx, flow))) ?? null;
    },
  });

class Wiring {
  readonly #followers = new Map<Actor, string[]>();

  constructor(
    private readonly flow: Flow,
    private readonly builder: WorkflowBuilder<never>,
  ) {}

  #after(sources: Iterable<Actor>, target: Actor): void {
    const distinct = [...new Set(sources)];
    afterAll(this.builder, distinct, target);
    for (const source of distinct) ensure(this.#followers, source, () => []).push(target.id);
  }

  #endsOf(part: Part, repeats: boolean): Ends {
    if (part.kind === "node") {
      const only = flowNodeExecutor(this.flow, part, { repeats });
      return { first: only, last: only };
    }
    const followers = (): string[] => this.#followers.get(tail) ?? [];
    const { head, tail } =
      part.kind === "loop" ? loopUnit(this.flow, part, followers) : subflowUnit(this.flow, part, followers);
    const ends = new Map(part.parts.map((inner): [Part, Ends] => [inner, this.#endsOf(inner, true)]));
    const open = this.#connect(head, ends, { back: part.kind === "loop" ? part.back : [], inOrder: true });
    this.#after([head, ...open], tail);
    this.builder.edge(tail, head);
    return { first: head, last: tail };
  }

  /** Joins each part to those that it waits for. Gives the executors that whatever closes them must hear from. */
  #connect(head: Actor, ends: Map<Part, Ends>, { back, inOrder }: { back: Edge[]; inOrder: boolean }): Actor[] {
    const parts = [...ends.keys()];
    const owners = ownersIn(parts);
    const lastOf = (part: Part | undefined) => (part && ends.get(part)?.last) ?? head;
    const open = new Set(parts);
    const leaving = new Set<Part>();

    for (const [index, part] of parts.entries()) {
      const members = part.kind === "loop" ? part.parts : [part];
      const sources = members
        .flatMap(({ incoming }) => incoming)
        .map((edge) => (back.includes(edge) ? undefined : owners.get(edge.from)));
      if (members.some(({ starts }) => starts)) sources.push(undefined);
      if (inOrder && index > 0) sources.push(parts[index - 1]);
      if (!inOrder) sources.push(...readBy(part).flatMap((id) => owners.get(id) ?? []));

      const awaited = sources.filter((source) => source !== part);
      for (const source of awaited) if (source) open.delete(source);
      this.#after(awaited.map(lastOf), (ends.get(part) as Ends).first);
      const outgoing = members.flatMap((member) => member.outgoing);
      if (outgoing.some((edge) => back.includes(edge) || !owners.has(edge.to))) leaving.add(part);
    }
    return [...open, ...leaving].map(lastOf);
  }

  /** Puts the limiter before each part. */
  #limited(ends: Map<Part, Ends>): Map<Part, Ends> {
    const limited = [...ends].map(([part, { first, last }]) => {
      const execute = (message: unknown, ctx: Context): Signal => ({ fired: firedIn(message, ctx) });
      return { part, first, last, ready: executor({ id: `${part.id} (ready)`, pure: true, execute }) };
    });
    const turns = limiter(
      this.flow,
      limited.map(({ part, ready, first, last }) => ({ part, ready: ready.id, first: first.id, last: last.id })),
    );
    for (const { ready, first, last } of limited) {
      for (const [from, to] of [
        [ready, turns],
        [turns, first],
        [last, turns],
      ] as const)
        this.#after([from], to);
    }
    return new Map(limited.map(({ part, ready, last }) => [part, { first: ready, last }]));
  }

  wire(start: Actor, end: Actor): void {
    const { flow } = this;
    const ends = new Map(flow.parts.map((part) => [part, this.#endsOf(part, false)]));
    const admitted = needsLimiter(flow) ? this.#limited(ends) : ends;
    this.#after(this.#connect(start, admitted, { back: [], inOrder: flow.maxParallel === 1 }), end);
  }
}

/** The names that a part's fields and conditions refer to. */
const readBy = (part: Part): string[] =>
  within(part).flatMap((each) => [
    ...(each.kind === "node" ? each.fields.reads : []),
    ...each.outgoing.flatMap(({ when }) => when?.reads ?? []),
  ]);

/** Each node is an executor, and each edge a part of a join. One at a time, a node also waits for the one before it. */
export function buildWorkflow(flow: Flow): Workflow {
  const [start, end] = [starter(flow), finisher(flow)];
  const reports = { succeeded: "value", failed: "value", skipped: "value" } as const;
  const builder = workflow(flow.name, { version: flow.version, reports }).start(start);
  for (const trigger of flow.triggers) builder.trigger(trigger);
  new Wiring(flow, builder).wire(start, end);
  return builder.build({ output: end });
}
