import { z } from "zod";
import { type StagedEdit, stagedEdits } from "#troupe";
import { settleSeenEdits } from "#troupe/internal";
import { gather, pageQuery } from "../gather.ts";
import { route } from "../route.ts";
import { Edits, Stages } from "../shapes.ts";

const verdict = z
  .union([z.boolean(), z.array(z.string())])
  .optional()
  .describe("Each as `ID@VERSION`. An id, a path or `true` (all the others) applies only a first version.");

const listed = (edits: StagedEdit[]): Edits => ({ edits: edits.map(({ before, after, ...edit }) => edit) });

export const editRoutes = [
  route({
    name: "listStages",
    method: "GET",
    path: "/edits",
    summary: "The runs whose staged edits are not all settled",
    query: pageQuery,
    reply: Stages,
    async handle({ troupe, cache, query }) {
      const { items, next } = await gather(query, {
        among: (page) => troupe.runs(page),
        look: (run) => cache.openEdits.of(run),
        pick: (versions) => (versions.length > 0 ? [{ openEdits: versions.length, versions }] : []),
      });
      return { runs: items, next };
    },
  }),
  route({
    name: "listEdits",
    method: "GET",
    path: "/runs/{id}/edits",
    summary: "A run's staged edits",
    reply: Edits,
    handle: async ({ troupe, id }) => listed(await stagedEdits(troupe, id)),
  }),
  route({
    name: "settleEdits",
    method: "POST",
    path: "/runs/{id}/edits",
    summary: "Apply or reject staged edits, on the server's disk",
    body: z.strictObject({ apply: verdict, reject: verdict }),
    reply: Edits,
    handle: async ({ troupe, id, body }) => listed(await settleSeenEdits(troupe, id, body)),
  }),
];
