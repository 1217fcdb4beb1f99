import { describeError, type ErrorInfo, fault, TroupeError } from "../errors.ts";
import { catalogName, findInCatalog } from "../graph/catalog.ts";
import { CALL_ALL_OPTIONS, type CallAllOptions, type Context, type Settled } from "../graph/context.ts";
import { type Actor, checkExecutorOptions, type Executor, isDefinition } from "../graph/executor.ts";
import { fixedPlace, meets, type Place, placeProblem } from "../graph/place.ts";
import { knownNodes } from "../graph/service.ts";
import { ensure } from "../maps.ts";
import { checkDuration, quote } from "../names.ts";
import { checkOptions } from "../options.ts";
import { pack } from "../values/codec.ts";
import { refuseInsideStep } from "./step-scope.ts";
import type { Turn } from "./turn.ts";
import { call } from "./waits.ts";

/** A board that has just lost its link still counts as online, so no call may wait for ever by default. */
const DEFAULT_TIMEOUT_MS = 30_000;

const invalid = (message: string) => new TroupeError("INVALID_ARGUMENT", `ctx.callAll() ${message}`);

function checkTarget(target: Actor): asserts target is Executor {
  if (!isDefinition(target) || target.kind !== "executor" || target.spec.key)
    throw invalid("takes an executor without a key. To reach a workflow or a keyed actor, call it from one.");
  checkExecutorOptions(target);
  // Other nodes know the target only by its id.
  const listed = findInCatalog(catalogName(target));
  if (listed?.kind === "executor" && listed.spec.execute !== target.spec.execute)
    throw invalid(`cannot tell ${quote(target.id)} from another executor of that id. Give it an id of its own.`);
}

/** The names of the known nodes that meet both places, each with the reason why it cannot be called, if there is one. */
async function choose(ctx: Context, wanted: Place, own: Place | undefined): Promise<[string, ErrorInfo?][]> {
  const nodes = (await ctx.service(knownNodes)()).filter((node) => meets(node, wanted) && meets(node, own));
  const byName = new Map<string, typeof nodes>();
  for (const node of nodes) ensure(byName, node.name, () => []).push(node);
  return [...byName.keys()].sort().map((name) => {
    const namesakes = byName.get(name) ?? [];
    const domains = namesakes.map(({ domain = "" }) => quote(domain)).join(" and ");
    if (namesakes.length > 1)
      return [name, fault("AMBIGUOUS_PLACE", `The domains ${domains} each have a node called ${quote(name)}.`)];
    return namesakes[0]?.online ? [name] : [name, fault("NODE_OFFLINE", `The node ${quote(name)} is offline.`)];
  });
}

export async function callAll(
  turn: Turn,
  ctx: Context,
  target: Actor,
  message: unknown,
  options: CallAllOptions,
): Promise<Record<string, Settled<unknown>>> {
  refuseInsideStep(turn, "callAll");
  checkOptions("ctx.callAll()", options, CALL_ALL_OPTIONS);
  const { labels, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  if (placeProblem({ labels })) throw invalid("takes labels that map names to text.");
  checkTarget(target);
  // A fault of the call itself is thrown, and not taken for each node's answer.
  if (timeoutMs !== Infinity) checkDuration("timeoutMs", timeoutMs);
  pack(message, `message for ${quote(target.id)}`);
  const own = fixedPlace(target.spec.place);
  const nodes = await ctx.step(`nodes for ${target.id}`, () => choose(ctx, { labels }, own));

  const settle = async (node: string, reason: ErrorInfo | undefined): Promise<Settled<unknown>> => {
    if (reason) return { status: "rejected", reason };
    try {
      return {
        status: "fulfilled",
        value: await call(turn, "one", target, [message], { timeoutMs }, { ...own, node }),
      };
    } catch (error) {
      if (turn.interruption) throw error;
      const { stack: _, ...failure } = describeError(error);
      return { status: "rejected", reason: failure };
    }
  };
  return Object.fromEntries(
    await Promise.all(nodes.map(async ([node, why]) => [node, await settle(node, why)] as const)),
  );
}
