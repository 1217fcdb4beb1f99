import { TroupeError } from "../errors.ts";
import { andThen, toEventual } from "../eventual.ts";
import { ensure } from "../maps.ts";
import { nameProblem, quote } from "../names.ts";
import { oneOf, optionProblems, type OptionRules } from "../options.ts";
import { isObject, isPlain } from "../values/plain.ts";
import { budgetProblem } from "./budget.ts";
import { type Definition, executorProblems, isDefinition } from "./executor.ts";
import { concurrencyCount, hasLimitKeys, RETAIN_MS } from "./limits.ts";
import { HOME_OPTIONS, homeProblem, PLACE_OPTIONS, placeProblem } from "./place.ts";
import {
  describeJoin,
  type EdgeShape,
  type GraphShape,
  type JoinShape,
  type MemberShape,
  reachableFrom,
  signatureOf,
} from "./shape.ts";
import type { BoundTrigger } from "./trigger.ts";
import type { Routes, Selector, Workflow, WorkflowOptions } from "./workflow.ts";

const isReportForm = (form: unknown) =>
  form === "value" || form === "values" || (isPlain(form) && isPlain(form.unfinished) && isPlain(form.becomes));

/** A builder call as it was made. Nothing is checked until `build()`, which reports all faults at once. */
export type Declaration =
  | { kind: "faults"; faults: string[] }
  | { kind: "start"; node: unknown }
  | ({ kind: "trigger" } & BoundTrigger)
  | { kind: "edge"; from: unknown; to: unknown; when: unknown; on: unknown; keep: EdgeShape["keep"] }
  | { kind: "fanOut"; from: unknown; targets: unknown; select: unknown }
  | { kind: "join"; sources: unknown; to: unknown; partial: boolean }
  | { kind: "switch"; from: unknown; cases: unknown; fallback: unknown };

type Callback = (...args: unknown[]) => unknown;

const DEFAULT_MAX_MESSAGES = 1_000_000;

export class GraphError extends TroupeError {
  constructor(
    name: string,
    readonly faults: string[],
  ) {
    const count = faults.length === 1 ? "a fault" : `${faults.length} faults`;
    super("INVALID_GRAPH", `Workflow ${quote(name)} has ${count}:\n${faults.map((each) => `  - ${each}`).join("\n")}`);
  }
}

export function shapeOfMember(definition: Definition): MemberShape {
  if (definition.kind === "workflow") return { id: definition.id, graph: definition.shape };
  const { id, key, state, pure, dispose, place, concurrency, rate, uses, timeoutMs, retry } = definition.spec;
  const chart = definition.spec.chart?.shape;
  if (key) return { id, keyed: true, ...(chart && { chart }) };
  return {
    id,
    ...(chart && { chart }),
    ...(state && { stateful: true }),
    ...(pure && { pure: true }),
    ...(dispose && { resident: true }),
    ...(place && (typeof place === "function" ? { placedByMessage: true } : { place: { ...place } })),
    ...(place && timeoutMs && { timeoutMs: timeoutMs * (retry?.attempts ?? 1) }),
    ...(concurrency && { concurrency: concurrencyCount(definition.spec) }),
    ...(rate && { rate: { count: rate.count, perMs: rate.perMs } }),
    ...(hasLimitKeys(definition.spec) && { limitsByKey: true }),
    ...(Array.isArray(uses) && { uses: uses.filter(isDefinition).map((used) => used.id) }),
  };
}

const WORKFLOW_OPTIONS: OptionRules<WorkflowOptions> = {
  version: ["string", "number"],
  migrate: "function",
  home: HOME_OPTIONS,
  resident: PLACE_OPTIONS,
  schedule: oneOf(["eager", "supersteps"]),
  maxMessages: "number",
  endless: "boolean",
  retainMs: RETAIN_MS,
  shared: oneOf(["own", "inherit"]),
  budget: "any",
  reports: "any",
};

function workflowProblems(name: string, options: WorkflowOptions): string[] {
  const { version, migrate, home, resident, retainMs, maxMessages = 1, budget, reports = {} } = options;
  return [
    nameProblem(name) && `Its name ${nameProblem(name)}.`,
    migrate !== undefined && version === undefined && "migrate needs a version.",
    maxMessages < 1 && "maxMessages must be at least 1.",
    homeProblem(home),
    placeProblem(resident, "resident") && `${placeProblem(resident, "resident")}.`,
    resident && home && "A resident workflow is at home on each of its nodes, so it takes no home.",
    resident && retainMs !== undefined && "A resident run starts again when it ends, so it takes no retainMs.",
    budgetProblem(budget),
    !(isObject(reports) && Object.values(reports).every(isReportForm)) &&
      'reports must give "value", "values" or { unfinished, becomes } for each key.',
  ].filter((problem) => typeof problem === "string");
}

export function assemble(name: string, given: WorkflowOptions, parts: Declaration[], output: unknown): Workflow {
  const graph = new Assembly();
  const options = { ...given };
  graph.faults.push(...optionProblems("workflow()", given, WORKFLOW_OPTIONS), ...workflowProblems(name, options));
  for (const part of parts) graph.add(part);

  const [start, ...otherStarts] = graph.starts;
  if (!parts.some((part) => part.kind === "start")) graph.faults.push("It has no start: call .start(executor).");
  if (otherStarts.length > 0) graph.faults.push(`It has more than one start: ${graph.starts.map(quote).join(", ")}.`);

  if (options.resident && graph.triggers.length > 0)
    graph.faults.push("A resident workflow starts by itself, so it takes no trigger.");

  const endless = options.endless ?? options.resident !== undefined;
  const shape: GraphShape = {
    name,
    ...(options.version !== undefined && { version: options.version }),
    schedule: options.schedule ?? "eager",
    maxMessages: options.maxMessages ?? (endless ? Number.MAX_SAFE_INTEGER : DEFAULT_MAX_MESSAGES),
    ...(endless && { endless: true }),
    ...(options.retainMs !== undefined && options.retainMs < Infinity && { retainMs: options.retainMs }),
    inheritsShared: options.shared === "inherit",
    ...(options.home && { home: { ...options.home } }),
    ...(options.resident && { resident: { ...options.resident } }),
    ...(options.budget && { budget: { ...options.budget } }),
    ...(options.reports && { reports: { ...options.reports } }),
    start: start ?? "",
    nodes: [...graph.members.values()].map(shapeOfMember),
    edges: graph.edges,
    joins: graph.joins.sort((a, b) => (describeJoin(a) < describeJoin(b) ? -1 : 1)),
  };
  shape.joins.forEach(({ from }, index) => from.forEach((source) => graph.routesOf(source).joins.push(index)));

  if (start !== undefined) {
    const reached = reachableFrom(shape, graph.starts);
    for (const id of graph.members.keys()) {
      if (!reached.has(id)) graph.faults.push(`${quote(id)} cannot be reached from the start.`);
    }
  }
  if (output !== undefined && !(isDefinition(output) && graph.members.get(output.id) === output)) {
    graph.faults.push(`The output${isDefinition(output) ? ` ${quote(output.id)}` : ""} is not in the graph.`);
  }
  if (graph.faults.length > 0) throw new GraphError(String(name), [...new Set(graph.faults)]);

  for (const [id, member] of graph.members) {
    const routes = graph.routesOf(id);
    routes.yields = member === output || routes.messages.length + routes.joins.length === 0;
  }
  const { members, routes, triggers } = graph;
  const { migrate } = options;
  return {
    kind: "workflow",
    id: name,
    name,
    shape,
    signature: signatureOf(shape),
    members,
    routes,
    triggers,
    migrate,
  };
}

class Assembly {
  readonly faults: string[] = [];
  readonly members = new Map<string, Definition>();
  readonly routes = new Map<string, Routes>();
  readonly starts: string[] = [];
  readonly edges: EdgeShape[] = [];
  readonly joins: JoinShape[] = [];
  readonly triggers: BoundTrigger[] = [];
  readonly #unconditional = new Set<string>();

  routesOf(id: string): Routes {
    return ensure(this.routes, id, () => ({ messages: [], errors: [], joins: [], yields: false }));
  }

  add(part: Declaration): void {
    // Members keep the order in which they are first named.
    if ("from" in part && isDefinition(part.from)) this.#admit(part.from);
    switch (part.kind) {
      case "faults":
        this.faults.push(...part.faults);
        return;
      case "start":
        this.starts.push(...this.#ids([part.node], "start"));
        return;
      case "edge": {
        if (part.on !== undefined && part.on !== "error") this.faults.push('An edge\'s "on" can only be "error".');
        const when = this.#callback(part.when, "An edge's when");
        const to = this.#ids([part.to], "edge");
        const select = when && ((value: unknown) => andThen(toEventual(when(value)), (holds) => (holds ? to : [])));
        return this.#connect(part.on === "error" ? "error" : "edge", part.from, to, select, part.keep);
      }
      case "fanOut": {
        const select = this.#callback(part.select, "A fan-out's select");
        const to = this.#distinct(this.#ids(part.targets, "fanOut"), "A fan-out");
        return this.#connect("fanOut", part.from, to, select && selectAmong(to, select));
      }
      case "trigger":
        return this.#addTrigger(part);
      case "switch":
        return this.#addSwitch(part);
      case "join": {
        const from = this.#distinct(this.#ids(part.sources, "join"), "A join");
        const [to] = this.#ids([part.to], "join");
        if (to === undefined) return;
        const join = { from, to, partial: part.partial };
        this.#once(describeJoin({ ...join, partial: false }));
        this.joins.push(join);
      }
    }
  }

  #addTrigger({ source, overflow }: BoundTrigger): void {
    if (!isObject(source) || source.kind !== "trigger")
      return void this.faults.push(".trigger() was given no trigger.");
    this.#once(`trigger ${quote(source.id)}`);
    this.triggers.push({ source, overflow });
  }

  #addSwitch({ from, cases, fallback }: Extract<Declaration, { kind: "switch" }>): void {
    const listed = (Array.isArray(cases) ? cases : []).map((each) => ({ ...(each as { when: unknown; to: unknown }) }));
    if (listed.length === 0) this.faults.push("A switch needs at least one case.");
    if (fallback === undefined) this.faults.push("A switch needs a fallback.");
    const tests = listed.map(({ when }) => this.#callback(when ?? null, "A switch case's when"));
    const to = this.#ids([...listed.map((each) => each.to), ...(fallback === undefined ? [] : [fallback])], "switch");
    this.#connect("switch", from, to, async (value) => {
      for (const [index, test] of tests.entries()) if (await test?.(value)) return to.slice(index, index + 1);
      return to.slice(-1);
    });
  }

  #connect(
    kind: EdgeShape["kind"],
    source: unknown,
    to: string[],
    select: Selector | undefined,
    keep?: "latest",
  ): void {
    const [from] = this.#ids([source], kind === "error" ? "edge" : kind);
    if (from === undefined) return;
    if (!select)
      for (const id of to) this.#once(`${kind === "error" ? "error " : ""}edge ${quote(from)} -> ${quote(id)}`);
    this.edges.push({ kind, from, to, conditional: select !== undefined, ...(keep && { keep }) });
    this.routesOf(from)[kind === "error" ? "errors" : "messages"].push({ to, select });
  }

  #once(connection: string): void {
    if (this.#unconditional.has(connection)) this.faults.push(`The ${connection} is declared twice.`);
    this.#unconditional.add(connection);
  }

  #distinct(ids: string[], what: string): string[] {
    const repeated = ids.find((id, index) => ids.indexOf(id) < index);
    if (repeated !== undefined) this.faults.push(`${what} lists ${quote(repeated)} twice.`);
    return ids;
  }

  #callback(value: unknown, what: string): Callback | undefined {
    if (typeof value === "function") return value as Callback;
    if (value !== undefined) this.faults.push(`${what} must be a function.`);
    return undefined;
  }

  /** Makes the nodes members of the graph, and gives the ids of those that are fit to be. */
  #ids(nodes: unknown, method: string): string[] {
    if (!Array.isArray(nodes) || nodes.length === 0) {
      this.faults.push(`.${method}() needs a list of at least one executor.`);
      return [];
    }
    return nodes.flatMap((member: unknown) => {
      if (isDefinition(member)) return this.#admit(member);
      const found =
        isObject(member) && "build" in member ? "a workflow without .build()" : `a value of type ${typeof member}`;
      this.faults.push(`.${method}() was given ${found}, not an executor or a built workflow.`);
      return [];
    });
  }

  #admit(member: Definition): string[] {
    const known = this.members.get(member.id);
    if (known && known !== member) this.faults.push(`Two different executors have the id ${quote(member.id)}.`);
    if (known) return [member.id];

    if (member.kind === "executor") this.faults.push(...executorProblems(member));
    if (nameProblem(member.id)) return [];
    this.members.set(member.id, member);
    const uses: unknown = member.kind === "executor" && !member.spec.key && member.spec.uses;
    if (Array.isArray(uses)) for (const used of uses.filter(isDefinition)) this.#admit(used);
    return [member.id];
  }
}

function selectAmong(ids: string[], select: Callback): Selector {
  return async (value) => {
    const chosen = await select(value, [...ids]);
    if (!Array.isArray(chosen)) throw new TroupeError("INVALID_ROUTE", "A fan-out's select must return a list.");
    const wanted = new Set(chosen.map((target: unknown) => (isDefinition(target) ? target.id : target)));
    for (const id of wanted) {
      if (typeof id === "string" && ids.includes(id)) continue;
      const targets = ids.map(quote).join(", ");
      throw new TroupeError("INVALID_ROUTE", `A fan-out selected ${JSON.stringify(id)}; its targets are ${targets}.`);
    }
    return ids.filter((id) => wanted.has(id));
  };
}
