import { z } from "zod";
import { diffRuns } from "#troupe";
import { type Aligned, alignSteps, alignTurns, host } from "#troupe/internal";
import { limitOf, wholeNumber } from "../paging.ts";
import { route } from "../route.ts";
import { AlignedSteps, AlignedTurns, Diff } from "../shapes.ts";
import { shown } from "./events.ts";

const TwoRuns = z.strictObject({ a: z.string(), b: z.string() });

const RowPage = TwoRuns.extend({
  from: wholeNumber(0).default(0).describe("The first `index` to give."),
  limit: limitOf(100, 1000),
  different: z.stringbool().optional().describe("`true` leaves out the rows whose sides are the same."),
});

function pageOf<Item>(all: Aligned<Item>[], { from, limit, different }: z.infer<typeof RowPage>) {
  const wanted = all
    .map((row, index) => ({ index, ...row }))
    .filter(({ index, same }) => index >= from && !(different && same));
  const counts = { total: all.length, different: all.filter(({ same }) => !same).length };
  return { rows: wanted.slice(0, limit), next: wanted[limit]?.index, ...counts };
}

export const diffRoutes = [
  route({
    name: "diffRuns",
    method: "GET",
    path: "/diff",
    summary: "Where two runs first part, and how their outputs, state, cost and time differ",
    query: TwoRuns,
    reply: Diff,
    handle: ({ troupe, query }) => diffRuns(troupe.run(query.a), troupe.run(query.b)),
  }),
  route({
    name: "alignSteps",
    method: "GET",
    path: "/diff/steps",
    summary: "Two runs' events in brief, each beside its counterpart. A model's steps differ if their prompts do",
    query: RowPage,
    reply: AlignedSteps,
    async handle({ troupe, query }) {
      const page = pageOf(await alignSteps(host, troupe, query.a, query.b), query);
      const rows = page.rows.map(({ a, b, ...row }) => ({ ...row, a: a && shown(a, true), b: b && shown(b, true) }));
      return { ...page, rows };
    },
  }),
  route({
    name: "alignTurns",
    method: "GET",
    path: "/diff/turns",
    summary: "Two conversations' turns, each beside its counterpart",
    query: RowPage,
    reply: AlignedTurns,
    handle: async ({ troupe, query }) => pageOf(await alignTurns(troupe, query.a, query.b), query),
  }),
];
