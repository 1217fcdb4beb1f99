import { isDeepStrictEqual } from "node:util";
import { certain, digest, ensure } from "#core";
import { type Host, readTranscriptOf, sessionOf, type Transcript, type Troupe } from "#host";
import { readRequests, type RunEvent } from "#runtime";
import { align, type Aligned } from "./align.ts";
import { branchesOf, essenceWithout, volatileIn, withoutCallIds } from "./essence.ts";

/** Two runs side by side: their events, or the turns of their conversations. */

type Turn = Transcript["messages"];

/** A digest of each request, by the `seq` of its step. */
async function promptsOf(troupe: Troupe, id: string): Promise<Map<number | undefined, string>> {
  const prompts = new Map<number, string>();
  await readRequests(sessionOf(troupe).env, id, (seq, request) => {
    // An embedding has no messages.
    const messages = "messages" in request && request.messages.map(withoutCallIds);
    prompts.set(seq, digest(JSON.stringify({ ...request, messages })));
  });
  return prompts;
}

/** Gives a run's history, and notes in `essences` what counts of each event. */
async function historyOf(host: Host, troupe: Troupe, id: string, essences: Map<RunEvent, unknown>) {
  const [history, prompts] = [await troupe.run(id).history(), await promptsOf(troupe, id)];
  const essenceOf = essenceWithout(volatileIn(host));
  for (const event of history) essences.set(event, [prompts.get(event.seq), essenceOf(event)]);
  return history;
}

/** In the order of the first run. What only the second has follows all that came before it there. */
function inOrder(rows: Aligned<RunEvent>[]): Aligned<RunEvent>[] {
  const places = new Map(rows.map((row) => [row, row.a?.seq ?? 0]));
  let reached = 0;
  for (const row of rows.filter(({ b }) => b).sort((x, y) => (x.b?.seq ?? 0) - (y.b?.seq ?? 0))) {
    if (row.a) reached = Math.max(reached, row.a.seq);
    else places.set(row, reached + 0.5);
  }
  const placeOf = (row: Aligned<RunEvent>) => certain(places.get(row), "place");
  return rows.sort((x, y) => placeOf(x) - placeOf(y) || (x.b?.seq ?? 0) - (y.b?.seq ?? 0));
}

export async function alignSteps(host: Host, troupe: Troupe, a: string, b: string): Promise<Aligned<RunEvent>[]> {
  const essences = new Map<RunEvent, unknown>();
  const ours = branchesOf(await historyOf(host, troupe, a, essences));
  const theirs = branchesOf(await historyOf(host, troupe, b, essences));
  const isSame = (x: RunEvent, y: RunEvent) => isDeepStrictEqual(essences.get(x), essences.get(y));
  const rows: Aligned<RunEvent>[][] = [];
  for (const branch of new Set([...ours.keys(), ...theirs.keys()]))
    rows.push(await align(ours.get(branch) ?? [], theirs.get(branch) ?? [], isSame));
  return inOrder(rows.flat());
}

async function turnsOf(troupe: Troupe, id: string): Promise<Turn[]> {
  const { messages } = await readTranscriptOf(troupe, id, { limit: Number.MAX_SAFE_INTEGER });
  const turns = new Map<string, Turn>();
  let asked = "";
  // A reply that was made anew has a turn of its own, but belongs with the message that it answers.
  for (const message of messages)
    ensure(turns, message.role === "user" ? (asked = message.turn) : asked, () => []).push(message);
  return [...turns.values()];
}

const saidIn = (turn: Turn) => turn.map(({ id, turn, at, seq, ...said }) => withoutCallIds(said));

export async function alignTurns(troupe: Troupe, a: string, b: string): Promise<Aligned<Turn>[]> {
  const [ours, theirs] = await Promise.all([turnsOf(troupe, a), turnsOf(troupe, b)]);
  const questions = await align(ours, theirs, (x, y) => isDeepStrictEqual(x[0]?.content, y[0]?.content));
  const prompts = await Promise.all([promptsOf(troupe, a), promptsOf(troupe, b)]);
  const isSame = (...turns: [Turn, Turn]) => {
    // A turn that a fork has copied, or whose history is pruned, has no prompt to compare.
    const [x, y] = turns.map((turn, side) => prompts[side]?.get(turn.find(({ role }) => role === "assistant")?.seq));
    return (x === undefined || y === undefined || x === y) && isDeepStrictEqual(saidIn(turns[0]), saidIn(turns[1]));
  };
  return questions.map(({ a, b }) => ({ a, b, same: a !== undefined && b !== undefined && isSame(a, b) }));
}
