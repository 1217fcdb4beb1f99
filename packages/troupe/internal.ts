// What the server and the command line need beyond the public API. Users cannot import it, so it may change.
export { readBody, refusal, refuseUnauthorized } from "#actors";
export {
  checkOptions,
  compareVersions,
  conform,
  hasEnded,
  hasTags,
  isDefinition,
  isKeyed,
  isObject,
  isPlain,
  messageOf,
  type OptionRules,
  quote,
  RUN_STATUSES,
  SCRUBBED,
  storageKey,
  toJsonSchema,
  urlMayHoldSecret,
  wholeNumber,
} from "#core";
export { isAgent, partsIn } from "#actors/agents";
export { callTool, isTool } from "#actors/tools";
export { forkConversationOf, isConversation, readTranscriptOf } from "#host";
export { type Aligned, alignSteps, alignTurns } from "#experiments";
export { domainOf, exportedBy, inDomain, isClosing } from "#host";
export type { LineStatus } from "#actors/hardware";
export { type Budget, type ChartShape, type EdgeShape, workflowOfActor } from "#core";
export { type Interval, type Spread, type Variant, worstFirst } from "#experiments";
export { fileOf, type Price } from "#models";
export { isMapping, parseDocument } from "#formats/common";
export { checkBackup, DEFAULT_PRUNE_DAYS } from "#runtime";
export {
  openStagedEdits,
  settleSeenEdits,
  formatOfFiles,
  hosts,
  isModule,
  permissionsOption,
  openForRun,
  runsThatAsk,
  statusIfAny,
  withImports,
  workOnlyFor,
} from "#host";
export { host } from "./extensions.ts";
