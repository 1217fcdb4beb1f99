import { compareVersions, quote, type RunState, type Version } from "#core";
import type { HostedWorkflow, NodeInfo } from "./peers.ts";

/** Which nodes have the code for a run. */

/** All that decides it, so that the index can count the runs that need the same. */
export interface NeededCode {
  workflow: string;
  version?: Version;
  signature: string;
  /** For a keyed actor: whether it has work in hand. */
  actor?: "busy" | "idle";
  residentOn?: string;
  /** The signatures that have failed to migrate it, and when. */
  unmovable?: [signature: string, at: number][];
  /** The ids of the nodes that have its signature, but a chart that cannot take its state. */
  refusedBy?: string[];
}

type Host = Pick<NodeInfo, "id" | "name" | "workflows" | "startedAt">;

export function neededCodeOf(state: RunState): NeededCode {
  const { shape, signature, residentOn, unmovable, tasks, deadlines } = state;
  const refusedBy = state.hasRefusals && [...new Set([...tasks.values()].flatMap((task) => task.refusedBy ?? []))];
  return {
    workflow: shape.name,
    ...(shape.version !== undefined && { version: shape.version }),
    signature,
    ...(shape.keyed && { actor: tasks.size + deadlines.length > 0 ? "busy" : "idle" }),
    ...(residentOn !== undefined && { residentOn }),
    ...(unmovable.size > 0 && { unmovable: [...unmovable] }),
    ...(refusedBy?.length && { refusedBy }),
  };
}

/** Gives nothing for a run that needs no node's own code: it has ended, or any node can compile it from the store. */
export const watchedCodeOf = (state: RunState): NeededCode | undefined =>
  (state.ending ?? state.shape.recipe) ? undefined : neededCodeOf(state);

export const canMigrate = (to: { version?: Version; migrates?: unknown }, from: { version?: Version }): boolean =>
  Boolean(to.migrates) && compareVersions(to.version, from.version) > 0;

/** The node's versions of that workflow, whether or not they fit. */
function namesakesOn({ name, workflows }: Host, code: NeededCode): HostedWorkflow[] {
  if ((code.residentOn ?? name) !== name) return [];
  return workflows.filter((each) => each.name === code.workflow && !each.keyed === !code.actor);
}

export function hasCodeFor(node: Host, code: NeededCode): boolean {
  if (code.refusedBy?.includes(node.id)) return false;
  const hasFailed = (signature: string) =>
    code.unmovable?.some(([failed, at]) => failed === signature && at >= node.startedAt);
  // A keyed actor also moves to edited code of its own version.
  const takesOver = (each: HostedWorkflow) =>
    canMigrate(each, code) || (each.keyed && compareVersions(each.version, code.version) === 0);
  return namesakesOn(node, code).some(
    (each) =>
      (code.residentOn === undefined || each.resident) &&
      (each.signature === code.signature || (takesOver(each) && !hasFailed(each.signature))),
  );
}

export const describeCode = ({ workflow, version }: Pick<NeededCode, "workflow" | "version">): string =>
  `${quote(workflow)}${version === undefined ? "" : ` version ${version}`}`;

/** Says why none of the live nodes can take such a run, or gives nothing if one can. */
export function whyStranded(nodes: Host[], code: NeededCode): string | undefined {
  if (nodes.some((node) => hasCodeFor(node, code))) return undefined;
  const [other] = nodes.flatMap((node) => namesakesOn(node, code).map((has) => ({ node, has })));
  // An actor that nobody hosts, and that has nothing to do, holds nothing up.
  if (!other && code.actor === "idle") return undefined;
  const where = code.residentOn === undefined ? "" : ` called ${quote(code.residentOn)}`;
  const lack = `No live node${where} has the code of ${describeCode(code)}.`;
  if (!other) return lack;
  const { node, has } = other;
  if (code.refusedBy?.includes(node.id))
    return `The node ${quote(node.name)} has a chart that cannot take the state of ${describeCode(code)}.`;
  if (has.signature === code.signature)
    return `The node ${quote(node.name)} no longer keeps ${describeCode(code)} resident.`;
  const instead =
    compareVersions(has.version, code.version) === 0
      ? "another graph of that name"
      : `version ${has.version ?? "none"}`;
  const refused = code.unmovable?.some(([signature]) => signature === has.signature)
    ? ", which failed to migrate it"
    : "";
  return `${lack} The node ${quote(node.name)} has ${instead}${refused}.`;
}
