import { invalid } from "#actors/common";
import {
  type Actor,
  checkOptions,
  type Context,
  isDefinition,
  type OptionRules,
  quote,
  wholeNumber,
  workflow,
  type WorkflowOptions,
} from "#core";
import type { ChatMessage } from "#models";

/** An agent; or an executor or a workflow, which gets the messages and gives its reply. */
export type Participant = Actor<never, unknown>;

export interface PatternOptions<Member extends Participant = Participant> extends Pick<
  WorkflowOptions,
  "version" | "budget"
> {
  /** The workflow's name. Default: the pattern's. */
  id?: string;
  agents?: readonly Member[];
  /** Another name for `agents`. */
  participants?: readonly Member[];
  /** A person accepts each reply, or each of these agents', or sends it back with feedback. */
  approve?: boolean | readonly (Participant | string)[];
}

export interface TurnLimits {
  /** The most replies. */
  maxTurns?: number;
  /** Ends the conversation once it gives true. It is asked after each reply. */
  until?: (messages: ChatMessage[], ctx: Context) => boolean | Promise<boolean>;
}

export const idOf = (member: Participant | string): string => (typeof member === "string" ? member : member.id);

const COMMON: OptionRules<PatternOptions> = {
  id: "string",
  agents: "any",
  participants: "any",
  approve: ["boolean", "list"],
  version: ["string", "number"],
  budget: "object",
};

export const TURN_LIMITS: OptionRules<TurnLimits> = { maxTurns: wholeNumber(), until: "function" };

/** Checks what all patterns take. A bare list stands for `{ agents }`. */
export function readOptions<Member extends Participant, Options extends PatternOptions<Member>>(
  pattern: string,
  given: (Options & PatternOptions<Member>) | readonly Member[],
  own: NoInfer<OptionRules<Omit<Options, keyof PatternOptions>>>,
) {
  const options = (Array.isArray(given) ? { agents: given } : given) as Options;
  checkOptions(`${pattern}()`, options, { ...COMMON, ...own });
  const { id = pattern, participants, agents = participants, approve = false, version, budget } = options;
  if (participants && agents !== participants) throw invalid(`${pattern}() takes agents or participants, not both.`);
  if (!Array.isArray(agents) || agents.length === 0 || agents.some((each) => !isDefinition(each)))
    throw invalid(`${pattern}() needs agents: a list of agents, executors or built workflows.`);

  const members = agents as readonly Member[];
  const ids = members.map(idOf);
  const twice = ids.find((each, index) => ids.indexOf(each) < index);
  if (twice && pattern !== "sequential") throw invalid(`${pattern}() has two agents called ${quote(twice)}.`);

  /** Gives the id of one of the agents. */
  function member(wanted: Participant | string, role: string): string {
    if (ids.includes(idOf(wanted))) return idOf(wanted);
    throw invalid(`${role} names ${quote(idOf(wanted))}, which is none of ${ids.map(quote).join(", ")}.`);
  }
  const approved = new Set(
    typeof approve === "boolean" ? (approve ? ids : []) : approve.map((each) => member(each, "approve")),
  );
  return { options, id, agents: members, ids, member, approved, builder: workflow(id, { version, budget }) };
}
