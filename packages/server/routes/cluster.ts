import { domainOf, hasEnded, runsThatAsk, statusIfAny } from "#troupe/internal";
import { gather, pageQuery as query, runsAndActors } from "../gather.ts";
import { route } from "../route.ts";
import { Absences, Devices, Fleet, Nodes, Questions } from "../shapes.ts";
import type { RunBrief } from "../run-cache.ts";

function questionsIn({ waiting, questions }: RunBrief) {
  const asked = new Map(questions.map(({ id, question }) => [id, question]));
  return waiting.flatMap((wait) => (wait.kind === "question" ? { ...wait, question: asked.get(wait.questionId) } : []));
}

export const clusterRoutes = [
  route({
    name: "listQuestions",
    method: "GET",
    path: "/questions",
    summary: "The open questions of all runs",
    query,
    reply: Questions,
    async handle({ troupe, cache, query }) {
      const { items, next } = await gather(query, {
        among: (page) => runsThatAsk(troupe, page),
        isExact: true,
        look: (run) => cache.briefs.of(run),
        pick: questionsIn,
      });
      // A keyed actor's question is listed once, under the run that called it, unless that has not heard of it yet.
      const isListed = async ({ shownBy }: { shownBy?: string }) => {
        const caller = shownBy === undefined ? undefined : await statusIfAny(troupe.run(shownBy));
        return !caller || (caller.questions.length === 0 && !hasEnded(caller.status));
      };
      const listed = await Promise.all(items.map(isListed));
      return { questions: items.filter((_, index) => listed[index]), next };
    },
  }),
  route({
    name: "listNodes",
    method: "GET",
    path: "/nodes",
    summary: "The nodes that are alive",
    reply: Nodes,
    handle: async ({ troupe }) => ({ nodes: await troupe.nodes() }),
  }),
  route({
    name: "listFleet",
    method: "GET",
    path: "/fleet",
    summary: "Every node that the store has known, and at the hub those of every board",
    reply: Fleet,
    handle: async ({ troupe }) => ({ domain: domainOf(troupe), nodes: await troupe.fleet() }),
  }),
  route({
    name: "listDevices",
    method: "GET",
    path: "/devices",
    summary: "The devices of the nodes that are alive, with the lines that are in use",
    reply: Devices,
    handle: async ({ troupe }) => ({ nodes: await troupe.devices() }),
  }),
  route({
    name: "listWaiting",
    method: "GET",
    path: "/waiting",
    summary: "Work that no live node can take, and the node or device that it needs",
    query,
    reply: Absences,
    async handle({ troupe, cache, query }) {
      const { items, next } = await gather(query, {
        among: (page) => runsAndActors(troupe, page, ["running", "waiting"]),
        look: (run) => cache.briefWithNodes(run),
        pick: ({ waiting }) => waiting.filter(({ kind }) => kind === "node"),
      });
      return { waiting: items, next };
    },
  }),
];
