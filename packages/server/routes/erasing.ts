import { z } from "zod";
import { route } from "../route.ts";
import { Erased } from "../shapes.ts";

export const erasingRoutes = [
  route({
    name: "eraseRun",
    method: "POST",
    path: "/runs/{id}/erase",
    summary: "Remove a run or a keyed actor, ended or not, with all that it has stored",
    reply: Erased,
    async handle({ troupe, id }) {
      await troupe.run(id).erase();
      return { erased: [id] };
    },
  }),
  route({
    name: "eraseRuns",
    method: "POST",
    path: "/erase",
    summary: "Remove the runs and keyed actors that have these ids, and those that have all of these tags",
    body: z.strictObject({
      ids: z.array(z.string()).optional().describe("One that is unknown is passed over."),
      tags: z.record(z.string(), z.string()).optional(),
      dryRun: z.boolean().optional().describe("Says what would be erased, and does nothing."),
    }),
    reply: Erased,
    handle: ({ troupe, body }) => troupe.erase(body),
  }),
];
