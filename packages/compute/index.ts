export { importUserModule } from "./modules.ts";
export { type ComputeOptions, ComputePool } from "./pool.ts";
