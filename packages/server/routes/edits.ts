import { z } from "zod";
import { settleEdits, type StagedEdit, stagedEdits } from "#troupe";
import { gather, pageQuery } from "../gather.ts";
import { route } from "../route.ts";
import { Edits, Stages } from "../shapes.ts";

const verdict = z.union([z.boolean(), z.array(z.string())]).optional();

const listed = (edits: StagedEdit[]): Edits => ({ edits: edits.map(({ before, after, ...edit }) => edit) });

export const editRoutes = [
  route({
    name: "listStages",
    method: "GET",
    path: "/edits",
    summary: "The runs whose staged edits are not all settled",
    query: pageQuery,
    reply: Stages,
    async handle({ cache, query }) {
      const { items, next } = await gather(cache, query, {
        wanted: ({ actor }) => !actor,
        look: (run) => cache.openEdits.of(run),
        pick: (openEdits) => (openEdits > 0 ? [{ openEdits }] : []),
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
    summary: "Apply or reject staged edits, by id or path, on the server's disk. `true` is all the others",
    body: z.strictObject({ apply: verdict, reject: verdict }),
    reply: Edits,
    handle: async ({ troupe, id, body }) => listed(await settleEdits(troupe, id, body)),
  }),
];
