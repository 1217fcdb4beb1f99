import { type Context, executor, type Executor, wholeNumber, type Workflow } from "#core";
import type { ChatMessage } from "#models";
import { checkManager, askManager, hostingOf, mayBeAbroad, type ModelManager, describeAgents } from "./manager.ts";
import { type Participant, type PatternOptions, readOptions } from "./options.ts";
import {
  type Conversation,
  ended,
  opening,
  type PatternInput,
  said,
  type Transcript,
  unfinished,
} from "./transcript.ts";
import { messagesOf, type TurnMessage, turnMessageFor } from "./turn-message.ts";
import { feedbackOn, turnOf } from "./turn.ts";

export interface MagenticOptions extends PatternOptions {
  /** Default: the run's or the node's model. */
  manager?: ModelManager;
  /** The most replies of agents. Default: 30. */
  maxTurns?: number;
  /** A stuck round adds one and a good round takes one off. Above this, it plans again. Default: 3. */
  maxStalls?: number;
  /** How often it may plan again. Default: 2. */
  maxResets?: number;
  /** A person accepts each plan, or sends it back with feedback. */
  reviewPlan?: boolean;
}

/** `messages` is what the agents see: the task, the present plan and what came after it. */
interface Work extends Transcript {
  /** How many of the messages are the task. */
  task: number;
  /** The turns under earlier plans. */
  abandoned: ChatMessage[];
  stalls: number;
  resets: number;
  stopped?: Conversation["stopped"];
}

interface Progress {
  done: boolean;
  looping: boolean;
  progressing: boolean;
  speaker: string;
  instruction: string;
}

const PLAN =
  "Write down the facts: what is given, what must be looked up and what is a guess. Then write a short plan for the team.";
const PLAN_AGAIN = "The work is stuck. Say what went wrong, and make a plan that avoids it.";
const ASSESS = `Judge the work so far. Is the task fully done? Is the team repeating itself? Is it making progress?
Who should speak next, and what exactly should they do?`;
const ANSWER =
  "The work is over. Write the final answer to the task, for the person who set it. Say what is left undone, if anything.";

const ABANDONED = "troupe.abandoned";

/** While the messages are in shared state, so are the abandoned ones. */
async function workOf(received: TurnMessage<Work>, ctx: Context): Promise<Work> {
  if (received.messages) return received;
  const { turns, task, stalls, resets } = received;
  const [messages, abandoned = []] = await Promise.all([
    messagesOf(received, ctx),
    resets > 0 ? ctx.shared.get<ChatMessage[]>(ABANDONED) : [],
  ]);
  return { messages, turns, task, abandoned, stalls, resets };
}

/** What to pass on for work that has one message more than when `received` came. */
function turnMessageOf(work: Work, received: TurnMessage<Work>, ctx: Context): TurnMessage<Work> {
  const next = turnMessageFor(work, received, 1, ctx);
  if (next.messages) return next;
  if (received.messages && work.resets > 0) ctx.shared.set(ABANDONED, work.abandoned);
  return { ...next, abandoned: [] };
}

function progressSchema(ids: string[]) {
  const flag = { type: "boolean" };
  const properties = {
    done: flag,
    looping: flag,
    progressing: flag,
    speaker: { type: "string", enum: ids },
    instruction: { type: "string" },
  };
  return { type: "object", properties, required: Object.keys(properties) };
}

/** A manager plans, gives each turn to an agent, plans again when the work is stuck, and writes the answer. */
export function magentic(given: MagenticOptions | readonly Participant[]): Workflow<PatternInput, Conversation> {
  const read = readOptions<Participant, MagenticOptions>("magentic", given, {
    manager: ["string", "object"],
    maxTurns: wholeNumber(),
    maxStalls: wholeNumber(0),
    maxResets: wholeNumber(0),
    reviewPlan: "boolean",
  });
  const { id, agents, ids, approved } = read;
  const { manager, maxTurns = 30, maxStalls = 3, maxResets = 2, reviewPlan } = read.options;
  checkManager(manager, "a model's name or an agent");
  const name = typeof manager === "object" ? manager.id : `${id}.manager`;
  const roster = `You manage this team:\n${describeAgents(agents)}\n\n`;

  async function plan(before: Transcript & Partial<Work>, ctx: Context): Promise<Work> {
    const { messages, turns, task = messages.length, abandoned = [], resets = 0 } = before;
    let [seen, request] = [messages, `${roster}${resets > 0 ? `${PLAN_AGAIN} ` : ""}${PLAN}`];
    for (;;) {
      const text = await askManager(ctx, manager, seen, request, { step: "plan" });
      const feedback = reviewPlan && (await feedbackOn(ctx, { kind: "plan", speaker: name, text }));
      if (!feedback) {
        const fresh = [...messages.slice(0, task), said(name, text)];
        return { messages: fresh, turns, task, abandoned: [...abandoned, ...messages.slice(task)], stalls: 0, resets };
      }
      [seen, request] = [
        [...seen, said(name, text)],
        `${roster}Write the facts and the plan again, with this feedback: ${feedback}`,
      ];
    }
  }

  async function assess(received: TurnMessage<Work>, ctx: Context<TurnMessage<Work>>): Promise<undefined> {
    const work = await workOf(received, ctx);
    const purpose = { kind: "manage", turns: work.turns } as const;
    const asked = { step: "assess", output: progressSchema(ids), purpose, quiet: true };
    const { done, looping, progressing, speaker, instruction } = await askManager<Progress>(
      ctx,
      manager,
      work.messages,
      roster + ASSESS,
      asked,
    );
    const stalls = looping || !progressing ? work.stalls + 1 : Math.max(0, work.stalls - 1);
    const stuck = stalls > maxStalls;
    const stop = (limit: "maxTurns" | "maxResets", count: number) => {
      if (read.options[limit] === undefined) throw unfinished(id, limit, count);
      ctx.send({ ...work, stopped: limit }, { to: answerer });
    };

    if (done) ctx.send(work, { to: answerer });
    else if (work.turns >= maxTurns) stop("maxTurns", maxTurns);
    else if (stuck && work.resets >= maxResets) stop("maxResets", maxResets);
    else if (stuck) ctx.send({ ...work, resets: work.resets + 1 }, { to: planner });
    else {
      const next = { ...work, messages: [...work.messages, said(name, `${speaker}, ${instruction}`)], stalls };
      ctx.send(mayBeAbroad(manager) ? next : turnMessageOf(next, received, ctx), { to: turns[ids.indexOf(speaker)] });
    }
  }

  async function answer({ messages, task, abandoned, stopped }: Work, ctx: Context): Promise<Conversation> {
    const text = await askManager(ctx, manager, messages, ANSWER, { step: "answer" });
    return ended({ messages: [...messages.toSpliced(task, 0, ...abandoned), said(name, text)] }, stopped);
  }

  const start = opening(id);
  const planner = executor({ id: `${id}.plan`, ...hostingOf(manager), execute: plan });
  // The planner and the answerer are sent the whole work, and a turn takes it in either form.
  const assessor = executor({ id: `${id}.assess`, ...hostingOf(manager), execute: assess }) as Executor<
    TurnMessage<Work>,
    Work
  >;
  const answerer = executor({ id: `${id}.answer`, ...hostingOf(manager), execute: answer });
  const turns = agents.map((agent) => turnOf<TurnMessage<Work>>(agent, approved.has(agent.id)));

  const graph = read.builder.start(start).edge(start, planner).edge(planner, assessor).edge(assessor, planner);
  for (const turn of turns) graph.edge(assessor, turn).edge(turn, assessor);
  return graph.edge(assessor, answerer).build({ output: answerer });
}
