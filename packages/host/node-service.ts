import { resolve } from "node:path";
import { provide, type Provision, service, SIDE_FOLDER, storageKey, type Version } from "#core";
import type { Session } from "#runtime";

/** What an extension can ask of the node that it runs on. */
export interface ThisNode {
  /** Where it may keep files of its own: beside the embedded store, or else in the default data folder. */
  folder: string;
  /** Whether a run is paused or has ended. */
  isHalted(runId: string): Promise<boolean>;
  /** Lets go of the code of the workflows that have this version. */
  unhost(version: Version): Promise<void>;
}

const folderIn = (data = ".troupe") => resolve(data, SIDE_FOLDER);

/** The default is for a simulation, whose node nothing outlasts. */
export const thisNode = service<ThisNode>({
  name: "troupe.node",
  create: () => ({ folder: folderIn(), isHalted: async () => false, unhost: async () => undefined }),
});

export const provideNode = (data: string | undefined, session: () => Session): Provision =>
  provide(thisNode, {
    folder: folderIn(data),
    async isHalted(runId) {
      const { state } = await session().env.store.load(storageKey(runId));
      return Boolean(state?.ending ?? state?.paused);
    },
    unhost: async (version) => session().node?.registry.drop(({ shape }) => shape.version === version),
  });
