import { type Actor, executor, type Workflow } from "#core";
import { type Participant, type PatternOptions, readOptions } from "./options.ts";
import { type Conversation, ended, opening, type PatternInput, type Transcript } from "./transcript.ts";
import { turnOf } from "./turn.ts";

/** Each agent in order reads the conversation so far, and adds to it. */
export function sequential(given: PatternOptions | readonly Participant[]): Workflow<PatternInput, Conversation> {
  const { id, agents, approved, builder } = readOptions("sequential", given, {});
  const start = opening(id);
  const end = executor({ id: `${id}.end`, pure: true, execute: (transcript: Transcript) => ended(transcript) });

  const graph = builder.start(start);
  let last: Actor<never, Transcript> = start;
  for (const [index, agent] of agents.entries()) {
    const again = agents.indexOf(agent) < index;
    const turn = turnOf(agent, approved.has(agent.id), again ? `${agent.id}.turn-${index + 1}` : undefined);
    graph.edge(last, turn);
    last = turn;
  }
  return graph.edge(last, end).build({ output: end });
}
