/** A node's side of teams. It stands apart from their executors, so that `open` loads no more than this. */
export * from "../artifact-stores.ts";
export * from "../../api/settings.ts";
