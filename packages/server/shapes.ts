import { z } from "zod";

/** What the API gives. The console takes its types from here, so this file imports nothing of ours. */

export const names = z.registry<{ id: string }>();

function named<Shape extends z.ZodType>(id: string, shape: Shape): Shape {
  names.add(shape, { id });
  return shape;
}

const text = z.string();
const time = z.number().describe("Milliseconds since 1970.");
const value = z.unknown().optional();
const values = z.record(text, z.unknown());
const amount = z.number().nullable();
const version = z.union([text, z.number()]).optional();
const next = text.optional().describe("The cursor of the next page. Absent on the last.");

export const Refusal = named("Refusal", z.object({ error: z.object({ code: text, message: text }) }));

export const Erased = named(
  "Erased",
  z.object({ erased: z.array(text).describe("The ids of the runs and keyed actors.") }),
);

export type Erased = z.infer<typeof Erased>;

export const Status = named("Status", z.enum(["running", "waiting", "paused", "done", "failed", "cancelled"]));
export type Status = z.infer<typeof Status>;

export const Usage = named(
  "Usage",
  z.record(text, amount).describe("Amounts by name, such as `totalTokens` and `costUsd`. An unknown one is null."),
);
export type Usage = z.infer<typeof Usage>;

export interface Failure {
  code: string;
  message: string;
  executor?: string;
  stack?: string;
  details?: Record<string, string | number | boolean>;
  cause?: Failure;
}
const Failure: z.ZodType<Failure> = named(
  "Failure",
  z.object({
    code: text,
    message: text,
    executor: text.optional(),
    stack: text.optional(),
    details: z.record(text, z.union([text, z.number(), z.boolean()])).optional(),
    cause: z.lazy(() => Failure).optional(),
  }),
);

const Place = named(
  "Place",
  z.object({ node: text.optional(), labels: z.record(text, text).optional(), device: text.optional() }),
);
export type Place = z.infer<typeof Place>;

const Wait = named(
  "Wait",
  z.object({
    kind: z.enum(["question", "signal", "timer", "actor", "node"]),
    executor: text,
    path: text,
    questionId: text.optional(),
    schema: values.optional().describe("The JSON Schema of the answer."),
    problem: text
      .optional()
      .describe("Why the last answer was not accepted, or why this server found no node for the run."),
    shownBy: text.optional().describe("On a keyed actor: the run that it works for, which shows this question too."),
    name: text.optional().describe("The signal's name, or the keyed actor's run."),
    place: Place.optional(),
    reason: text.optional(),
    until: time.optional(),
  }),
);
export type Wait = z.infer<typeof Wait>;

const Summary = z.object({
  id: text,
  workflow: text,
  version,
  status: Status,
  createdAt: time,
  updatedAt: time,
  forkedFrom: text.optional(),
  tags: z.record(text, text).optional(),
  tenant: text.optional(),
  priority: z.int().optional(),
  error: Failure.optional().describe("Of a failed run. A list has only the start of its message, and no causes."),
  actor: z.literal(true).optional(),
  expiresAt: time.optional().describe("When it is due to be erased, or its tombstone to go."),
  pruned: z.literal(true).optional(),
});

const progress = z
  .record(text, z.object({ done: z.int(), failed: z.int(), total: z.int() }))
  .optional()
  .describe("The items of each `forEach`, by its id.");

export const Run = named(
  "Run",
  Summary.extend({
    conversation: z.literal(true).optional().describe("From `showRun`: set if it has a transcript."),
    output: value,
    outputs: z.array(z.unknown()),
    dropped: z.object({ executor: text, seq: z.number() }).optional(),
    error: Failure.optional(),
    stranded: text.optional().describe("Set if nodes are alive and none of them has the run's code. It says why."),
    seq: z.int().describe("That of its latest event."),
    questions: z.array(z.object({ id: text, question: value })),
    waiting: z.array(Wait),
    omitted: z.partialRecord(Wait.shape.kind, z.int()).optional().describe("How many more waits there are, by kind."),
    progress,
    usage: z.object({ byStep: z.record(text, Usage).optional() }).catchall(amount),
    fork: z.object({ at: z.int(), usage: Usage }).optional(),
  }),
);
export type Run = z.infer<typeof Run>;

export const RunPage = named(
  "RunPage",
  z.object({
    runs: z.array(
      Summary.extend({
        usage: Usage,
        progress,
        openQuestions: z.int(),
        needsNode: z.boolean(),
        idle: z.literal(true).optional().describe("Set for a keyed actor that has no message in hand."),
      }),
    ),
    next,
    total: z.int().describe("How many runs match, on all pages."),
    counts: z.partialRecord(Status, z.int()).describe("How many would match for each status."),
    workflows: z.array(text).describe("The names of all workflows that have runs."),
  }),
);
export type RunPage = z.infer<typeof RunPage>;

export const RunEvent = named(
  "Event",
  z.object({
    seq: z.int(),
    type: text,
    at: time,
    executor: text.optional(),
    path: text.optional(),
    step: text.optional(),
    name: text.optional(),
    questionId: text.optional(),
    node: text.optional(),
    data: value,
    preview: text.optional().describe("With `brief`: the start of `data`, as text."),
    error: Failure.optional(),
    usage: Usage.optional(),
    reason: text.optional(),
    until: time.optional(),
  }),
);
export type RunEvent = z.infer<typeof RunEvent>;

export const History = named("History", z.object({ events: z.array(RunEvent), next: z.int().optional() }));
export type History = z.infer<typeof History>;

export interface Graph {
  name: string;
  start: string;
  nodes: {
    id: string;
    keyed?: true;
    place?: Place;
    placedByMessage?: true;
    uses?: string[];
    chart?: Chart;
    graph?: Graph;
  }[];
  edges: {
    kind: "edge" | "error" | "fanOut" | "switch";
    from: string;
    to: string[];
    conditional: boolean;
    keep?: "latest";
  }[];
  joins: { from: string[]; to: string }[];
}

export const Chart = named(
  "Chart",
  z.object({
    version: z.union([text, z.number()]).optional(),
    states: z
      .array(
        z.object({
          path: z.array(text),
          type: z.enum(["atomic", "compound", "parallel", "final", "history"]),
          initial: z.literal(true).optional(),
          invokes: z.array(text).optional(),
        }),
      )
      .describe("The chart itself comes first, and each state comes before those inside it."),
    transitions: z
      .array(z.object({ from: z.number(), to: z.array(z.number()), label: text }))
      .describe("`from` and `to` are positions in `states`."),
  }),
);
export type Chart = z.infer<typeof Chart>;

export const Graph: z.ZodType<Graph> = named(
  "Graph",
  z.object({
    name: text,
    start: text,
    nodes: z.array(
      z.object({
        id: text,
        keyed: z.literal(true).optional(),
        place: Place.optional(),
        placedByMessage: z.literal(true).optional(),
        uses: z.array(text).optional(),
        chart: Chart.optional(),
        graph: z.lazy(() => Graph).optional(),
      }),
    ),
    edges: z.array(
      z.object({
        kind: z.enum(["edge", "error", "fanOut", "switch"]),
        from: text,
        to: z.array(text),
        conditional: z.boolean(),
        keep: z.literal("latest").optional(),
      }),
    ),
    joins: z.array(z.object({ from: z.array(text), to: text })),
  }),
);

export const SentRequest = named(
  "SentRequest",
  z
    .looseObject({
      provider: text,
      model: text,
      messages: z.array(z.looseObject({ role: text, content: z.unknown().describe("Text, or a list of parts.") })),
      tools: z.array(z.object({ name: text, description: text.optional(), parameters: values })).optional(),
    })
    .describe("Its other fields are the call's settings, such as `temperature`."),
);
export type SentRequest = z.infer<typeof SentRequest>;

export const Inspection = named(
  "Inspection",
  z.object({
    seq: z.int(),
    input: value.describe("The message that the event's executor was handling."),
    request: SentRequest.optional().describe("At a model's step: what the model was sent, as the sanitizer left it."),
    args: value.describe("At a tool's step: its arguments."),
    states: values.describe("Each actor's committed state, by its path."),
    charts: z
      .array(z.object({ chart: Chart, paths: z.array(text) }))
      .optional()
      .describe("The statecharts that the run had at that point, each with its instances' paths in `states`."),
    shared: values,
    params: values,
    active: z
      .array(z.object({ executor: text, path: text, phase: z.enum(["queued", "ready", "blocked", "backoff"]) }))
      .describe("The executors that have a message in hand."),
  }),
);
export type Inspection = z.infer<typeof Inspection>;

export const Message = named(
  "Message",
  z.object({
    id: text,
    turn: text,
    role: z.enum(["user", "assistant", "tool"]),
    content: z.unknown().describe("Text, or a list of parts."),
    at: time,
    failed: z.boolean().optional().describe("On the user's message, if its turn failed."),
    seq: z.int().optional().describe("On a reply: its model's step, while the run's history has it."),
    reasoning: text.optional(),
    toolCalls: z.array(z.object({ id: text, name: text, args: value })).optional(),
    stopped: z.boolean().optional(),
    toolCallId: text.optional(),
    name: text.optional(),
    result: value,
    isError: z.boolean().optional(),
    denied: z.boolean().optional(),
    editedArgs: value,
  }),
);
export type Message = z.infer<typeof Message>;

export const Transcript = named(
  "Transcript",
  z.object({
    messages: z.array(Message),
    turn: text.optional().describe("The turn that is under way."),
    queued: z.array(text).describe("The turns that wait behind it."),
    instructions: text.optional().describe("In a fork that was given its own."),
  }),
);
export type Transcript = z.infer<typeof Transcript>;

export const Workflows = named(
  "Workflows",
  z.object({ workflows: z.array(z.object({ name: text, version, input: values.optional() })) }),
);
export type Workflows = z.infer<typeof Workflows>;

const RunWait = Wait.extend({ runId: text, runCreatedAt: time, workflow: text });

export const Questions = named(
  "Questions",
  z.object({ questions: z.array(RunWait.extend({ questionId: text, question: value })), next }),
);
export type Questions = z.infer<typeof Questions>;

export const Answer = named(
  "Answer",
  z.object({
    status: z
      .enum(["open", "answered", "withdrawn", "gone"])
      .describe("A question that times out is withdrawn. `gone`: that part of the history has been pruned."),
    value: value.describe("The answer that was taken."),
    at: time.optional().describe("When it closed, in milliseconds since 1970."),
    refused: z
      .object({ questionId: text, value })
      .optional()
      .describe("If it is open with a `problem`: the earlier answer that has this problem."),
  }),
);
export type Answer = z.infer<typeof Answer>;

export const Absences = named("Absences", z.object({ waiting: z.array(RunWait), next }));
export type Absences = z.infer<typeof Absences>;

export const Nodes = named(
  "Nodes",
  z.object({
    nodes: z.array(
      z.object({
        id: text,
        name: text,
        pid: z.int(),
        labels: z.record(text, text),
        devices: z.array(text).readonly(),
        workflows: z.array(z.object({ name: text, version, keyed: z.literal(true).optional() })),
        slots: z.int(),
        busy: z.int().describe("Handlers at work."),
        runs: z.int().describe("Runs that it coordinates."),
        draining: z.boolean(),
        startedAt: time,
        seenAt: time,
      }),
    ),
  }),
);
export type Nodes = z.infer<typeof Nodes>;

export const Fleet = named(
  "Fleet",
  z.object({
    domain: text.describe("This store's, or _ if it has none."),
    nodes: z.array(
      z.object({
        name: text,
        domain: text,
        online: z.boolean(),
        lastSeenAt: time,
        labels: z.record(text, text),
        devices: z.array(text).readonly(),
        workflows: z.array(z.object({ name: text, version, keyed: z.literal(true).optional() })),
        stranded: z
          .array(z.object({ workflow: text, version, runs: z.number() }))
          .optional()
          .describe("Runs of its store that no live node has the code for."),
        outbox: z.object({
          messages: z.number().describe("What its domain has yet to hand to others, when it was last seen."),
          bytes: z.number(),
          incoming: z.number().describe("The messages that wait at the hub for its domain."),
        }),
      }),
    ),
  }),
);
export type Fleet = z.infer<typeof Fleet>;

export const Backup = named("Backup", z.object({ runs: z.number(), bytes: z.number(), takenAt: time }));

export const Devices = named(
  "Devices",
  z.object({
    nodes: z.array(
      z.object({
        node: text,
        simulated: z.boolean(),
        devices: z.array(z.object({ group: text, name: text })),
        lines: z.array(z.object({ name: text, kind: text, owners: z.array(text), value, error: text.optional() })),
      }),
    ),
  }),
);
export type Devices = z.infer<typeof Devices>;

export const Edits = named(
  "Edits",
  z.object({
    edits: z.array(
      z.object({
        id: text,
        version: z.int().describe("Grows each time that the run changes the file again."),
        path: text,
        kind: z.enum(["create", "modify", "delete"]),
        status: z.enum(["pending", "applied", "rejected", "conflict"]),
        diff: text.describe("In the unified format."),
      }),
    ),
  }),
);
export type Edits = z.infer<typeof Edits>;

export const Stages = named(
  "Stages",
  z.object({
    runs: z.array(
      z.object({
        runId: text,
        workflow: text,
        openEdits: z.int(),
        versions: z.array(text).describe("Each open edit, as `ID@VERSION`."),
      }),
    ),
    next,
  }),
);
export type Stages = z.infer<typeof Stages>;

const amounts = z.object({ a: amount, b: amount });

export const Diff = named(
  "Diff",
  z.object({
    a: text,
    b: text,
    partsAt: z.object({ a: RunEvent.optional(), b: RunEvent.optional() }).optional(),
    differences: z.array(z.object({ path: text, a: value, b: value })),
    totals: z.object({ tokens: amounts, costUsd: amounts, ms: amounts }),
  }),
);
export type Diff = z.infer<typeof Diff>;

const alignmentOf = <Item extends z.ZodType>(item: Item) =>
  z.object({
    rows: z
      .array(z.object({ index: z.int(), same: z.boolean(), a: item.optional(), b: item.optional() }))
      .describe("A side is absent where its run has no counterpart."),
    next: z.int().optional().describe("The `from` of the next page."),
    total: z.int().describe("How many rows there are, the equal ones included."),
    different: z.int(),
  });

export const AlignedSteps = named("AlignedSteps", alignmentOf(RunEvent));
export type AlignedSteps = z.infer<typeof AlignedSteps>;

export const AlignedTurns = named("AlignedTurns", alignmentOf(z.array(Message)));
export type AlignedTurns = z.infer<typeof AlignedTurns>;

const SweepPlan = z.object({
  id: text,
  run: text.optional().describe("In a sweep of one run: the run that is forked."),
  at: z.int().optional(),
  workflow: text.optional().describe("In a sweep over cases: the workflow's name."),
  cases: z.int().optional(),
  vary: z.record(text, z.array(z.unknown()).readonly()),
  repeat: z.int(),
  createdAt: time,
});

export const Sweeps = named("Sweeps", z.object({ sweeps: z.array(SweepPlan) }));
export type Sweeps = z.infer<typeof Sweeps>;

const spread = z.object({ mean: z.number(), min: z.number(), max: z.number(), stdev: z.number() }).nullable();
const interval = z.object({ low: z.number(), high: z.number() }).nullable().describe("With 95% confidence.");
const spending = z.object({ tokens: amount, costUsd: amount });

const SweepRun = spending.extend({
  id: text,
  case: z.int().optional(),
  status: text,
  pruned: z.literal(true).optional(),
  output: value,
  error: text.optional().describe("Why it failed, or could not be scored."),
  score: amount,
  reason: text.optional(),
  ms: amount,
});

const Variant = z.object({
  params: values,
  rank: z.int().nullable().describe("Equal scores share one."),
  best: text.optional().describe("The id of its best run that is done."),
  output: value,
  done: z.int(),
  failed: z.int(),
  pending: z.int(),
  unscored: z.int(),
  score: spread,
  interval: interval.optional(),
  difference: z
    .object({ mean: z.number(), interval, better: z.int(), worse: z.int(), same: z.int() })
    .nullish()
    .describe("From the first variant, case by case."),
  tokens: spread,
  costUsd: spread,
  ms: spread,
  runs: z.array(SweepRun).describe("Over cases, only those of the cases in `results`."),
});

const CaseResult = z.object({
  case: z.int(),
  id: text.optional(),
  input: text.optional().describe("Its beginning."),
  expected: text.optional(),
  scores: z.array(amount).describe("For each variant."),
});

export const Sweep = named(
  "Sweep",
  SweepPlan.extend({
    status: z.enum(["running", "waiting", "stopped", "done", "failed"]),
    settled: z.int(),
    spent: z.object({ runs: spending, judges: spending }),
    problems: z.array(z.object({ id: text, error: text })).describe("The first run with each of the first errors."),
    variants: z.array(Variant).describe("The best score first; over cases, in their own order."),
    results: z.array(CaseResult).optional().describe("A page of the cases, the worst regression first."),
    unvaried: z.literal(true).optional().describe("Set if no run has read anything that is varied."),
  }),
);
export type Sweep = z.infer<typeof Sweep>;
