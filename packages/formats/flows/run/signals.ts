import { type Context, describeError } from "#core";
import { arrivals, isSkip, type Skip } from "#formats/common";
import type { Edge, Flow, FlowNode, Subflow } from "../read/model.ts";
import { evaluate } from "./evaluate.ts";
import type { Fault } from "./records.ts";
import type { Scope } from "./values.ts";

/** An edge that has fired. One whose condition could not be worked out fails the node that it leads to. */
export interface Firing {
  edge: number;
  fault?: Fault;
}

/** What each part sends, once, to all that come after it. Values do not travel with it. */
export interface Signal {
  fired: Firing[];
}

/** Stands for the edge that leads to a node that has none. */
export const ENTRY = -1;

export const firedIn = (message: unknown, ctx: Pick<Context, "from">): Firing[] =>
  arrivals<Signal | Skip>(message, ctx).flatMap((each) => (isSkip(each) ? [] : each.fired));

export const firingsFor = ({ incoming, starts }: FlowNode | Subflow, fired: Firing[]): Firing[] =>
  fired.filter(({ edge }) => (edge === ENTRY ? starts : incoming.some(({ index }) => index === edge)));

export function faultOf(error: unknown): Fault {
  const { code, message } = describeError(error);
  return { code, message };
}

/** Those of the edges that match the outcome and whose conditions hold. */
export async function fire(ctx: Context, flow: Flow, edges: Edge[], passed: boolean, known: Scope): Promise<Firing[]> {
  const fired: Firing[] = [];
  for (const { index: edge, on, when: template } of edges) {
    if (on === (passed ? "fail" : "pass")) continue;
    try {
      if (!template || (await evaluate(ctx, flow, { template, known }))) fired.push({ edge });
    } catch (error) {
      const { code, message } = faultOf(error);
      fired.push({ edge, fault: { code, message: `The condition that leads here failed. ${message}` } });
    }
  }
  return fired;
}
