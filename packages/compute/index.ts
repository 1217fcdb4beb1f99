export { importUserModule } from "./modules.ts";
export { type ComputeOptions, ComputePool, computePool } from "./pool.ts";
export { merge, MERGE_STRATEGIES, type MergeStrategy } from "./merge.ts";
export { aliasedPaths } from "./tsconfig.ts";
