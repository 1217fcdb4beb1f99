// The soak with `retainMs` in place of pruning, which leaves no tombstones for the server to keep.
import { measure as soak } from "./soak.mjs";

const RETAIN_MS = 10_000;

export const measure = (setting) => soak(setting, RETAIN_MS);
