// What the server and the command line need beyond the public API. Users cannot import it, so it may change.
export { readBody, refusal, refuseUnauthorized } from "#actors";
export {
  checkOptions,
  compareVersions,
  conform,
  hasEnded,
  isObject,
  messageOf,
  type OptionRules,
  quote,
  SCRUBBED,
  toJsonSchema,
  urlMayHoldSecret,
} from "#core";
export type { LineStatus } from "#actors/hardware";
export type { Budget, EdgeShape } from "#core";
export type { Spread, Variant } from "#experiments";
export type { Price } from "#models";
export { isMapping, parseDocument } from "#formats/common";
export { DEFAULT_PRUNE_DAYS } from "#runtime";
export { countStagedEdits, hosts, permissionsOption, openForRun, statusIfAny, workOnlyFor } from "#host";
export { host } from "./extensions.ts";
