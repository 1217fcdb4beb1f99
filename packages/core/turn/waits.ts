import { type ErrorInfo, hasCode, messageOf, TroupeError } from "../errors.ts";
import { catalogName, isKeyed } from "../graph/catalog.ts";
import {
  ASK_OPTIONS,
  type AskOptions,
  CALL_EACH_OPTIONS,
  CALL_OPTIONS,
  type CallEachOptions,
  type CallOptions,
  type OnError,
  WAIT_OPTIONS,
} from "../graph/context.ts";
import { type Actor, checkExecutorOptions, type Definition, isDefinition } from "../graph/executor.ts";
import { choosePlace, fixedPlace, type Place } from "../graph/place.ts";
import { conform, isSchema, toJsonSchema } from "../graph/schema.ts";
import { checkDuration, checkName, quote } from "../names.ts";
import { checkOptions } from "../options.ts";
import { actorFor } from "../run/addresses.ts";
import type { CallTarget, SharedPrefix, WaitRequest } from "../run/entries.ts";
import { pack } from "../values/codec.ts";
import { refuseInsideStep } from "./step-scope.ts";
import type { Turn } from "./turn.ts";
import { WatchedPromise } from "./watched-promise.ts";

/** How the context checks a call or a question, and opens its wait. */

const invalid = (message: string) => new TroupeError("INVALID_ARGUMENT", message);

const CALL_METHODS = { one: "ctx.call()", each: "ctx.callEach()", outputs: "ctx.outputsOf()" };
const OPTIONS = { one: CALL_OPTIONS, each: CALL_EACH_OPTIONS, outputs: WAIT_OPTIONS };

function prefixOf(key: string, target: Definition, message: unknown): SharedPrefix {
  checkName("A shared key", key);
  if (!Array.isArray(message)) throw invalid("With sharedPrefix, the message must be a list.");
  if (isKeyed(target)) throw invalid(`${quote(target.id)} finds its key in the message, so it takes no sharedPrefix.`);
  return { key, operand: pack(message, `message for ${quote(target.id)}`) };
}

/** With `on`, the executor is called there, whatever its own place. */
export async function call(
  turn: Turn,
  gives: "one" | "each" | "outputs",
  target: Actor,
  messages: readonly unknown[],
  options: CallOptions & CallEachOptions<OnError>,
  on?: Place,
): Promise<unknown> {
  refuseInsideStep(turn, "call");
  checkOptions(CALL_METHODS[gives], options, OPTIONS[gives]);
  const { concurrency, timeoutMs, sharedPrefix, onError = "fail" } = options;
  if (!isDefinition(target))
    throw invalid(`${quote(turn.spec.id)} called something that is no executor or built workflow.`);
  if (target.kind === "executor") checkExecutorOptions(target);
  if (!Array.isArray(messages)) {
    throw new TroupeError(
      "INVALID_INPUT",
      `${quote(turn.spec.id)} needs an array, and was given a value of type ${typeof messages}.`,
    );
  }
  if (concurrency !== undefined && !(concurrency >= 1)) throw invalid("concurrency must be at least 1.");

  const prefix = sharedPrefix === undefined ? undefined : prefixOf(sharedPrefix, target, messages[0]);
  const inputs = prefix ? [] : Array.from(messages, (message) => pack(message, `message for ${quote(target.id)}`));
  const runs = isKeyed(target) && Array.from(messages, (message) => actorFor(target, message));
  const isPlacedByMessage = isKeyed(target) && typeof target.spec.place === "function";
  const places = on ? [on] : isPlacedByMessage && messages.map((message) => choosePlace(target.spec, message) ?? {});
  const key = turn.keyFor(`call:${target.id}`);
  if (isKeyed(target)) turn.host.observeActor?.(key, target);
  const { place, followsCaller } = isKeyed(target) ? target.spec : {};
  const located: CallTarget = runs
    ? {
        in: "actor",
        id: target.id,
        runs,
        ...(fixedPlace(place) && { place: { ...place } }),
        ...(followsCaller && { followsCaller }),
      }
    : turn.host.locate(target, key);
  if (on && located.in === "guest") located.listedAs = catalogName(target);
  const request: WaitRequest = { kind: "call", target: located, inputs, gives };
  if (places) request.places = places;
  if (concurrency !== undefined) request.concurrency = Math.floor(concurrency);
  if (prefix) request.prefix = prefix;
  if (onError !== "fail") request.onError = onError;
  if (turn.mayRetry) request.resumable = true;
  if (onError !== "collect") return waitFor(turn, key, request, timeoutMs);
  return waitFor(turn, key, request, timeoutMs).then((outcomes) => (outcomes as Collected[]).map(asSettled));
}

type Collected = [value: unknown, reason?: ErrorInfo];

const asSettled = ([value, reason]: Collected) =>
  reason ? { status: "rejected", reason } : { status: "fulfilled", value };

export async function ask(
  turn: Turn,
  question: unknown,
  options: AskOptions,
  promise: WatchedPromise<unknown>,
): Promise<unknown> {
  refuseInsideStep(turn, "ask");
  checkOptions("ctx.ask()", options, ASK_OPTIONS);
  const { schema, timeoutMs, remind } = options;
  const request: WaitRequest = { kind: "question", question: pack(question, `question of ${quote(turn.spec.id)}`) };
  const jsonSchema = schema && toJsonSchema(schema);
  if (jsonSchema) request.schema = pack(jsonSchema, "question's schema");
  if (remind !== undefined) {
    request.remindMs = typeof remind === "number" ? remind : remind.everyMs;
    if (!(request.remindMs > 0)) throw invalid("remind must be a number of milliseconds above 0.");
  }

  for (let problem: string | undefined; ;) {
    const key = turn.keyFor("ask:");
    if (!problem) turn.races.checkAsk(turn.spec.id, key);
    if (schema) turn.host.expectAnswer?.(key, schema);
    const answer = await waitFor(turn, key, problem ? { ...request, problem } : request, timeoutMs, promise);
    if (!isSchema(schema)) return answer;
    try {
      return await conform(schema, answer, "INVALID_ANSWER", "The answer");
    } catch (error) {
      // The answer passed the schema's JSON form, in a process without this code. Ask again, and say why.
      if (!hasCode(error, "INVALID_ANSWER")) throw error;
      problem = messageOf(error).toWellFormed();
    }
  }
}

export function waitFor(
  turn: Turn,
  key: string,
  request: WaitRequest,
  timeoutMs: number | undefined,
  promise?: WatchedPromise<unknown>,
): Promise<unknown> {
  const limit = timeoutMs === Infinity ? undefined : timeoutMs;
  if (limit !== undefined) checkDuration("timeoutMs", limit);
  return turn.wait(key, request, limit, promise);
}
