import { resolve } from "node:path";
import { edgeFolder, type EdgeSettings, runIsHalted } from "./run/index.ts";
import { type OptionRules, provide, type Provision, service, storageKey } from "#core";
import type { Session } from "#runtime";

export const EDGE_SETTINGS: OptionRules<EdgeSettings> = {
  nodes: "object",
  backendUrl: "string",
  secret: "string",
  memoryDir: "string",
  documentsDir: "string",
  webSearch: { apiKey: "string", baseUrl: "string" } satisfies OptionRules<NonNullable<EdgeSettings["webSearch"]>>,
  strictExpressions: "boolean",
  llm: "object",
  retriever: "object",
  memoryMirror: "object",
  transports: "object",
};

/** Makes this node let go of the code of a deployment whose run has ended. */
export const unhost = service<(deployment: string) => Promise<void>>({
  name: "troupe.edge.unhost",
  create: () => async () => undefined,
});

/** Memory files and deployments lie beside the store. On NATS that is the default folder. */
export function edgeServices({ data = ".troupe" }: { data?: string }, session: () => Session): Provision[] {
  return [
    ...(data === ":memory:" ? [] : [provide(edgeFolder, resolve(data, "edge"))]),
    provide(unhost, async (id) => session().node?.repertoire.drop(({ shape }) => shape.version === id)),
    provide(runIsHalted, async (run) => {
      const { state } = await session().env.store.load(storageKey(run));
      return Boolean(state?.ending ?? state?.paused);
    }),
  ];
}
