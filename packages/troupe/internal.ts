// What the server and the command line need beyond the public API. Users cannot import it, so it may change.
export { readBody, refusal } from "#actors";
export { variable } from "../formats/foresthub/run/index.ts";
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
export { parseDocument } from "#formats/common";
export { DEFAULT_PRUNE_DAYS } from "#runtime";
export { countStagedEdits } from "../host/adapters/edits.ts";
export { leaveOption } from "../host/leave.ts";
export { openForRun, workOnlyFor } from "../host/open.ts";
export { hosts, statusIfAny } from "../host/look-ups.ts";
export { RUN_START_OPTIONS } from "../host/settings.ts";
