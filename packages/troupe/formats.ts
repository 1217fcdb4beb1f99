// What each format adds to the library. Its code is loaded when one of these is first called.
import * as compositions from "#formats/compositions";
import * as flows from "#formats/flows";
import * as forestHub from "#formats/foresthub";
import * as teams from "#formats/teams";
import { host } from "./extensions.ts";

export * from "#formats/flows";
/** Starts a flow. Its id can steer it from the moment that this returns. */
export const runFlow = flows.runFlow.bind(undefined, host);

export * from "#formats/teams";
/** Runs an ArkTeam to its end, and gives its record, also when it has failed. It throws what a run is refused for. */
export const runTeam = teams.runTeam.bind(undefined, host);

export * from "#formats/compositions";
/** Runs a composition in memory, and gives its output. It needs no pack, model or server. */
export const runComposition = compositions.runComposition.bind(undefined, host);

export * from "#formats/foresthub";
/**
 * Makes an engine for ForestHub workflows, which carries on with the deployment that it remembers. On a node with
 * `http` it serves `/deploy`, `/stop`, `/healthz` and `/status`. It registers with its supervisor in the background.
 * If it cannot boot, it tells the supervisor and throws.
 */
export const createEdgeEngine = forestHub.createEdgeEngine.bind(undefined, host);
/** Calls one function of a ForestHub workflow, by its id or name, with no engine and no store. Values go by uid. */
export const callEdgeFunction = forestHub.callEdgeFunction.bind(undefined, host);
/** Whether a file is a ForestHub workflow or boot file. One that cannot be read is not. */
export const isEdgeFile = forestHub.isEdgeFile.bind(undefined, host);
