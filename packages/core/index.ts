export * from "./async-context.ts";
export * from "./clock.ts";
export * from "./errors.ts";
export * from "./eventual.ts";
export { GraphError, shapeOfMember } from "./graph/assemble.ts";
export * from "./graph/catalog.ts";
export type * from "./graph/chart.ts";
export * from "./graph/context.ts";
export * from "./graph/executor.ts";
export * from "./graph/keyed.ts";
export * from "./graph/limits.ts";
export * from "./graph/origin.ts";
export * from "./graph/outpost.ts";
export * from "./graph/recipe.ts";
export * from "./graph/requester.ts";
export * from "./graph/routing.ts";
export * from "./graph/schema.ts";
export * from "./graph/service.ts";
export * from "./graph/shape.ts";
export * from "./graph/tags.ts";
export * from "./graph/trigger.ts";
export * from "./graph/workflow.ts";
export * from "./maps.ts";
export * from "./names.ts";
export * from "./options.ts";
export * from "./ports.ts";
export type * from "./snapshot.ts";
export * from "./queue.ts";
export * from "./reducer.ts";
export { awaitedGrant } from "./run/actor-budgets.ts";
export * from "./run/addresses.ts";
export { appliedCommand, partsOf, tookEffect } from "./run/commands.ts";
export * from "./run/coordinator.ts";
export { hasCrossed } from "./run/crossing.ts";
export type * from "./run/entries.ts";
export { interruptsOf } from "./run/followers.ts";
export * from "./run/incarnation.ts";
export { isSpilled, messagesIn, outcomeOf, spillableBytes } from "./run/inbox.ts";
export { failedMessagesOf } from "./run/failed-messages.ts";
export { awaitedActors, messageIdOf } from "./run/letters.ts";
export {
  currentMessage,
  identityOf,
  isKeyedChart,
  messageServedBy,
  requesterOf,
  settingsOf,
} from "./run/current-message.ts";
export * from "./run/lookups.ts";
export { hasFailedToMigrate, migrationProblem, ownScopes } from "./run/migration.ts";
export { isReplyForRetry, retriesNow } from "./run/retry.ts";
export { LastRequests, withShortRequests } from "./run/requests.ts";
export { reportedBy } from "./run/shared.ts";
export type * from "./run/state.ts";
export type { Trial, TrialState, Varied } from "./run/trial.ts";
export * from "./run/summary.ts";
export type { Effect, EventFields, EventType, StoredEvent, TaskEffect } from "./run/transition.ts";
export { budgetProblem } from "./graph/budget.ts";
export { isBudgeted, payerOf, type RunUsage, toUsage, usageOf } from "./run/usage.ts";
export * from "./secrets/finders.ts";
export * from "./secrets/matching.ts";
export { isNamedSecret, looksGenerated, urlMayHoldSecret } from "./secrets/names.ts";
export * from "./secrets/scrub.ts";
export * from "./state/patch.ts";
export * from "./suggest.ts";
export * from "./ticks.ts";
export { marksOf } from "./run/secret-marks.ts";
export { addSecretMarks, secretMarks } from "./turn/step-scope.ts";
export { commitChart, emitAndKeep, failedMessages, ownWork, storedCalls } from "./turn/context.ts";
export * from "./turn/protocol.ts";
export * from "./turn/step-notes.ts";
export { asKernel, blameRunningHandler, type HandlerScope, runAsHandler } from "./turn/step-scope.ts";
export { runInline } from "./turn/turn.ts";
export * from "./values/codec.ts";
export { type LongWorkListener, onLongWork } from "./values/long-work.ts";
export * from "./values/plain.ts";
export * from "./values/records.ts";
