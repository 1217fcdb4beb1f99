import { type Context, executor, type Executor, quote, retryDelay } from "#core";
import { arrivals, skip } from "#formats/common";
import { type Edge, type Flow, type Loop, nodesIn, type Subflow } from "../read/model.ts";
import { DEFAULT_MAX_VISITS } from "../read/schema.ts";
import { countRecord, readRecord, readUnhandled, setUnhandled, writeRecord } from "./records.ts";
import { ENTRY, fire, firedIn, type Firing, firingsFor, type Signal } from "./signals.ts";

/**
 * A loop or a sub-flow lies between a head and a tail. In each round every part between them sends one message, so
 * their joins stay in step. The tail then sends to the head again, or on to what follows.
 */
export interface Unit {
  head: Executor<unknown>;
  tail: Executor<unknown>;
}

/** What a head sends. The tail hears it first in its join. */
interface Round extends Signal {
  /** Counts from 1. */
  round: number;
  /** The edges out of a loop that its earlier rounds fired. */
  exits: Firing[];
}

/** A person has said no, and is not asked again. */
const REFUSED_BY_PERSON = ["ACTION_REFUSED", "REVIEW_REJECTED"];

const RAISE_THE_LIMIT = "Set maxVisits to let it go on longer, or to end it there without failing.";

/** Gives the ids of the executors that follow the unit, which are known only once the whole graph is wired. */
type Followers = () => string[];

function unit(
  ids: { head: string; tail: string },
  followers: Followers,
  enter: (fired: Firing[]) => Firing[],
  conclude: (round: Round, fired: Firing[], ctx: Context) => Promise<{ again: Round } | { leave: unknown }>,
): Unit {
  const head = executor({
    id: ids.head,
    execute: (message: unknown, ctx): Round =>
      ctx.from.includes(ids.tail) ? (message as Round) : { fired: enter(firedIn(message, ctx)), round: 1, exits: [] },
  });
  const tail = executor({
    id: ids.tail,
    async execute(message: unknown, ctx) {
      const [round, ...others] = arrivals<unknown>(message, ctx);
      const next = await conclude(
        round as Round,
        others.flatMap((each) => firedIn(each, { from: [] })),
        ctx,
      );
      if ("again" in next) ctx.send(next.again, { to: head });
      else ctx.send(next.leave, { to: followers() });
    },
  });
  return { head, tail };
}

export function loopUnit(flow: Flow, loop: Loop, followers: Followers): Unit {
  const inner = new Set(loop.parts.flatMap(({ incoming }) => incoming));
  const limits = nodesIn(loop).flatMap((node) => node.maxVisits ?? []);
  const chosenLimit = limits.length > 0 ? Math.min(...limits) : flow.maxVisits;
  const limit = chosenLimit ?? DEFAULT_MAX_VISITS;
  const edgeOf = ({ edge }: Firing) => flow.edges[edge] as Edge;
  const ids = { head: loop.id, tail: loop.id.replace(/\)$/, " end)") };

  return unit(
    ids,
    followers,
    (fired) => fired,
    async ({ round, exits: earlier }, fired, ctx) => {
      const back = fired.filter((firing) => loop.back.includes(edgeOf(firing)));
      const leaving = fired.filter((firing) => !inner.has(edgeOf(firing)));
      const exits = [...new Map([...earlier, ...leaving].map((firing) => [firing.edge, firing])).values()];
      if (back.length === 0) return { leave: { fired: exits } };
      if (round < limit) return { again: { fired: back, round: round + 1, exits } };

      for (const id of new Set(back.map((firing) => edgeOf(firing).to))) {
        ctx.emit("iteration_capped", { node_id: id, visits: round });
        const stopped = `The loop at ${quote(id)} was stopped after ${round} rounds`;
        if (chosenLimit !== undefined) ctx.log.warn(`${stopped}.`);
        else setUnhandled(ctx, id, { code: "MAX_VISITS", message: `${stopped}, with work left. ${RAISE_THE_LIMIT}` });
      }
      // A failure that the loop was still trying to mend is not handled after all.
      for (const { id, outgoing } of loop.parts) {
        const { fault } = await readRecord(ctx, id);
        const isHandled = leaving.some((firing) => outgoing.includes(edgeOf(firing)));
        if (fault && !isHandled) setUnhandled(ctx, id, fault);
      }
      // The author did not plan for the default limit, so what follows must not take the loop's work for whole.
      return { leave: { fired: chosenLimit === undefined ? [] : exits } };
    },
  );
}

export function subflowUnit(flow: Flow, subflow: Subflow, followers: Followers): Unit {
  const { id, retry } = subflow;
  const members = nodesIn(subflow).map((node) => node.id);

  const enter = (fired: Firing[]): Firing[] => {
    const firings = firingsFor(subflow, fired);
    const fault = firings.find((each) => each.fault && flow.edges[each.edge]?.to === id)?.fault;
    return firings.length > 0 ? [...firings, { edge: ENTRY, fault }] : [];
  };

  return unit({ head: `${id} (start)`, tail: id }, followers, enter, async (round, _, ctx) => {
    if (round.fired.length === 0) return { leave: skip("No edge to it fired.") };
    const faults = (await readUnhandled(ctx)).filter(([node]) => members.includes(node));
    const [node, fault] = faults[0] ?? [];
    const records = new Map(
      await Promise.all(members.map(async (each) => [each, await readRecord(ctx, each)] as const)),
    );

    const delayMs = fault && !REFUSED_BY_PERSON.includes(fault.code) ? retryDelay(retry, round.round) : undefined;
    if (delayMs !== undefined) {
      if (delayMs > 0) await ctx.sleep(delayMs);
      for (const [each] of faults) setUnhandled(ctx, each, null);
      for (const [each, record] of records) countRecord(ctx, each, record, { runs: record.runs });
      return { again: { ...round, round: round.round + 1 } };
    }

    const output = { value: { attempts: round.round, ...(fault && { error: fault.message, code: fault.code, node }) } };
    writeRecord(ctx, id, { runs: round.round, output, fault });
    // A pass edge from a node that was skipped would take a branch that the sub-flow did not.
    const edges = subflow.outgoing.filter(({ from }) => fault ?? records.get(from)?.outcome !== "skipped");
    const fired = await fire(ctx, flow, edges, !fault, [[[id], output]]);
    if (fired.length > 0) for (const [each] of faults) setUnhandled(ctx, each, null);
    return { leave: { fired } };
  });
}
