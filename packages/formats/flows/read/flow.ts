import { cron, type CronOptions } from "#actors";
import { type Adapter, type AnyAction, checkFields } from "#actors/adapters";
import { messageOf, type Place, quote, suggest, type Trigger } from "#core";
import type { Document, Problems } from "#formats/common";
import { TemplateParser } from "../expressions/template.ts";
import { type Actions, checkAction, hasPlaceholder } from "./action.ts";
import { type Draft, type FlowNodeDraft, readDraft, type Report, reportOn, retryPolicy } from "./draft.ts";
import { keepSpellings } from "./fields.ts";
import { warnOfHazards } from "./hazards.ts";
import { type Flow, nodesIn, ownersIn, type Part, typesOf, within } from "./model.ts";
import { canBeReviewed, checkReview, REVIEW_FIELDS } from "./review.ts";
import { loopsIn, structureOf } from "./structure.ts";

const GIVES_PAYLOAD = /^(?:fs|shell|cli|http)\.|^ai\.(?:generate|classify|embedding)$/;

/** Makes parsers that let an expression see what has run `before` or `after` a node, or by the flow's end. */
function parsersFor(parts: Part[], report: Report) {
  const ranks = new Map(parts.flatMap(within).map(({ id }, rank) => [id, rank]));
  const ids = new Set([...ranks.keys()].filter((id) => !id.startsWith("(")));
  const payloads = new Set(parts.flatMap(nodesIn).flatMap(({ id, use }) => (GIVES_PAYLOAD.test(use) ? id : [])));
  // The outermost loop comes first, and must win.
  const loops = ownersIn(loopsIn(parts).reverse());
  const parser = (isEarlier: (id: string) => boolean) =>
    new TemplateParser({
      ids,
      isEarlier,
      isPayload: (id) => payloads.has(id),
      error: (path, { message, offset, suggestion }) => report.error(path, message, { offset, suggestion }),
      warn: (path, { message, offset, suggestion }) => report.warn(path, message, { offset, suggestion }),
    });
  const upTo = (own: string, ahead: number) =>
    parser(
      (id) =>
        (ranks.get(id) ?? 0) < (ranks.get(own) ?? 0) + ahead || (loops.has(id) && loops.get(id) === loops.get(own)),
    );
  return { before: (id: string) => upTo(id, 0), after: (id: string) => upTo(id, 1), atEnd: () => parser(() => true) };
}

function placeOf({ place }: FlowNodeDraft): Place | undefined {
  if (typeof place === "string") return { node: place };
  if (!place?.labels) return place as Place | undefined;
  return {
    ...place,
    labels: Object.fromEntries(Object.entries(place.labels).map(([key, value]) => [key, String(value)])),
  };
}

/** A `utility.cron` node is the flow's schedule on a node that hosts it. */
function triggersOf({ nodes }: Draft, actions: Actions, report: Report): Trigger<unknown>[] {
  const fields = actions.get("utility.cron")?.fields ?? {};
  return nodes.flatMap(({ id, use, with: given, path }) => {
    if (use !== "utility.cron" || !given || hasPlaceholder(given)) return [];
    let schedule;
    try {
      schedule = checkFields(use, fields, given, false) as Partial<CronOptions>;
      return cron({ expression: "", ...schedule, id });
    } catch (error) {
      if (schedule) report.error([...path, "with"], messageOf(error), { suggestion: 'Write it as in "0 9 * * MON".' });
      return [];
    }
  });
}

function typeLimitsOf({ top }: Draft, actions: Actions, report: Report): Flow["typeLimits"] {
  const key = top.nodeTypeLimits ? "nodeTypeLimits" : "node_type_limits";
  const known = new Set([...actions.keys()].flatMap((use) => typesOf(use).reverse()));
  for (const type of Object.keys(top[key] ?? {}).filter((each) => !known.has(each)))
    report.error([key, type], `Unknown kind of node ${quote(type)}.`, { key: true, suggestion: suggest(type, known) });
  return new Map(Object.entries(top[key] ?? {}));
}

export interface Checked {
  flow: Flow;
  /** The part of the document that decides what the flow does. */
  value: object;
}

/** Reports all that is wrong with a flow file. What it gives can be built only if nothing is. */
export function checkFlow(
  document: Document,
  problems: Problems,
  { adapters, actions, hazards }: { adapters: readonly Adapter[]; actions: Map<string, AnyAction>; hazards?: boolean },
): Checked | undefined {
  keepSpellings(document, actions);
  const draft = readDraft(document, problems);
  if (!draft) return undefined;
  const report = reportOn(document, problems);
  const { parts, nodes, edges } = structureOf(draft, report);
  const parsers = parsersFor(parts, report);

  for (const [node, given] of nodes) {
    const { review, fields } = checkReview(given, report);
    const parser = parsers.before(node.id);
    const alsoKnown = canBeReviewed(node.use) ? REVIEW_FIELDS : [];
    node.fields = parser.finish(checkAction(given, fields, { actions, report, parser, alsoKnown }));
    Object.assign(node, { review, retry: retryPolicy(given.retry), timeoutMs: given.timeoutMs, place: placeOf(given) });
    if (hazards) warnOfHazards(given, report);
  }
  for (const source of parts.flatMap(within)) {
    for (const edge of source.outgoing) {
      const { when, path = [] } = edges.get(edge) ?? {};
      const parser = parsers.after(source.id);
      if (when !== undefined) edge.when = parser.finish(parser.condition(String(when), [...path, "when"]));
    }
  }

  const { top } = draft;
  const parser = parsers.atEnd();
  const flow: Flow = {
    name: top.flow ?? "",
    version: top.version,
    parts,
    edges: [...edges.keys()],
    output: top.output === undefined ? undefined : parser.finish(parser.value(top.output, ["output"])),
    maxParallel: top.maxParallel ?? top.maxParallelNodes ?? top.max_parallel_nodes ?? 1,
    typeLimits: typeLimitsOf(draft, actions, report),
    maxVisits: top.maxVisits,
    workspace: top.workspace,
    memory: top.memory,
    triggers: triggersOf(draft, actions, report),
    adapters,
  };
  return { flow, value: draft.value };
}
