import { lstat } from "node:fs/promises";
import { resolve } from "node:path";
import { inTurn, invalid } from "#actors/common";
import { quote, TroupeError } from "#core";
import { disk, hashOf } from "./disk.ts";
import { type EditStatus, isOpen, type Proposal, type Stage, versionOf } from "./staging.ts";
import { decode } from "./text.ts";
import { absent, errorCode, locateEntry, locateFolder } from "./workspace.ts";

export interface StagedEdit {
  /** Such as `e1`. */
  id: string;
  /** It begins at 1, and grows each time that the run changes the file again. */
  version: number;
  /** From the workspace. */
  path: string;
  kind: "create" | "modify" | "delete";
  status: EditStatus;
  /** Null for no file, and for content that is not text. */
  before: string | null;
  after: string | null;
  /** In the unified format. */
  diff: string;
  settledAt?: number;
}

/** Edits by id or path, or as `ID@VERSION`, which is refused if the edit has changed since. `true` is every open edit that the other list does not name. */
export interface Verdicts {
  apply?: boolean | readonly string[];
  reject?: boolean | readonly string[];
}

/** Past this, finding the shortest diff takes too long, and the file is shown as replaced whole. */
const DIFF_TIMEOUT_MS = 1000;

const netProposals = async (stage: Stage) => (await stage.proposals()).filter(({ before, after }) => before !== after);

const versionedName = (proposal: Proposal) => `${proposal.id}@${versionOf(proposal)}`;

export const openEdits = async (stage: Stage): Promise<string[]> =>
  (await netProposals(stage)).filter(isOpen).map(versionedName);

export async function listEdits(stage: Stage): Promise<StagedEdit[]> {
  const edits: StagedEdit[] = [];
  for (const stored of await netProposals(stage)) {
    const { workspace, ...proposal } = stored;
    const [before, after] = await Promise.all(
      [proposal.before, proposal.after].map(async (hash) => {
        const bytes = await stage.content(hash);
        return bytes ? decode(bytes)?.text : null;
      }),
    );
    const kind = before === null ? "create" : after === null ? "delete" : "modify";
    const diff = await diffOf(proposal.path, before, after);
    edits.push({ ...proposal, version: versionOf(stored), kind, before: before ?? null, after: after ?? null, diff });
  }
  return edits;
}

async function diffOf(path: string, before?: string | null, after?: string | null): Promise<string> {
  const [from, to] = [before === null ? "/dev/null" : `a/${path}`, after === null ? "/dev/null" : `b/${path}`];
  if (before === undefined || after === undefined) return `Binary files ${from} and ${to} differ\n`;
  const { structuredPatch } = await import("diff");
  const hunksOf = (old: string, next: string) =>
    structuredPatch(from, to, old, next, undefined, undefined, { context: 3, timeout: DIFF_TIMEOUT_MS })?.hunks;
  const hunks = hunksOf(before ?? "", after ?? "") ?? [replacedWhole(before ?? "", after ?? "")];
  const range = (start: number, count: number) => `${count === 0 ? start - 1 : start},${count}`;
  const lines = hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`,
    ...lines,
  ]);
  return `${[`--- ${from}`, `+++ ${to}`, ...lines].join("\n")}\n`;
}

function replacedWhole(before: string, after: string) {
  const signed = (sign: string, text: string) => (text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((line) => sign + line);
  const [removed, added] = [signed("-", before), signed("+", after)];
  const lines = [...removed, ...added].flatMap((line) =>
    line.endsWith("\n") ? [line.slice(0, -1)] : [line, "\\ No newline at end of file"],
  );
  return { oldStart: 1, oldLines: removed.length, newStart: 1, newLines: added.length, lines };
}

/** Checks every name before it changes anything. */
export async function settle(
  stage: Stage,
  { apply = false, reject = false }: Verdicts,
  { needsVersions = false } = {},
): Promise<void> {
  if (apply === true && reject === true) throw invalid("All edits cannot be both applied and rejected.");
  const proposals = await netProposals(stage);
  const named = (names: Verdicts["apply"], verdict: EditStatus) =>
    typeof names === "object" ? names.map((name) => find(proposals, name, verdict)).filter(isOpen) : [];
  const [applied, rejected] = [named(apply, "applied"), named(reject, "rejected")];
  const both = applied.find((proposal) => rejected.includes(proposal));
  if (both) throw invalid(`${quote(both.path)} cannot be both applied and rejected.`);
  const isApplied = (proposal: Proposal) =>
    applied.includes(proposal) || (apply === true && !rejected.includes(proposal));
  const isNamedInFull = (proposal: Proposal) => typeof apply === "object" && apply.includes(versionedName(proposal));
  for (const proposal of needsVersions ? proposals.filter(isOpen).filter(isApplied) : []) {
    if (versionOf(proposal) > 1 && !isNamedInFull(proposal)) throw changed(proposal);
  }

  for (const proposal of proposals.filter(isOpen)) {
    if (!isApplied(proposal) && reject !== true && !rejected.includes(proposal)) continue;
    const status = isApplied(proposal) ? await applyToDisk(stage, proposal) : "rejected";
    await stage.update((all) => all.map((each) => (each.id === proposal.id ? settled(each, proposal, status) : each)));
  }
}

function settled(now: Proposal, judged: Proposal, status: EditStatus): Proposal {
  if (now.after === judged.after) return { ...now, status, settledAt: Date.now() };
  // The run has changed the file again since, and nobody has seen that yet.
  return status === "applied" ? { ...now, before: judged.after, version: versionOf(now) + 1 } : now;
}

function changed(proposal: Proposal): TroupeError {
  const now = `Nothing was settled. Look at the new version, which is ${versionedName(proposal)}.`;
  return new TroupeError("EDIT_CHANGED", `The run has changed ${quote(proposal.path)} again. ${now}`);
}

function find(proposals: Proposal[], name: string, verdict: EditStatus): Proposal {
  const versioned = proposals.find(({ id }) => id === /^(e\d+)@\d+$/.exec(name)?.[1]);
  if (versioned && versionedName(versioned) !== name) throw changed(versioned);
  const found =
    versioned ??
    proposals.find(({ id }) => id === name) ??
    proposals.findLast(({ workspace, path }) => resolve(workspace, name) === resolve(workspace, path));
  if (!found) {
    const known = proposals.map(({ id, path }) => `${id} (${path})`).join(", ");
    throw invalid(`There is no staged edit ${quote(name)}. ${known ? `There are: ${known}.` : "The run staged none."}`);
  }
  if (isOpen(found) || found.status === verdict) return found;
  throw invalid(`The edit of ${quote(found.path)} is already ${found.status}.`);
}

async function applyToDisk(stage: Stage, { workspace, path, before, after }: Proposal): Promise<EditStatus> {
  await locateFolder(workspace);
  try {
    const file = await locateEntry(workspace, path);
    const isLink = (await lstat(file.real).catch(absent))?.isSymbolicLink();
    if (file.path !== path || (isLink && after !== null)) return "conflict";
    return await inTurn(file.real, async () => {
      const now = hashOf(await disk.read(file));
      // A crash may have come between the write and its record.
      if (now === after) return "applied";
      if (now !== before) return "conflict";
      const content = await stage.content(after);
      await (content ? disk.write(file, content) : disk.remove(file));
      return "applied";
    });
  } catch (error) {
    const isReplaced = /^(?:OUTSIDE_WORKSPACE|INVALID_INPUT|OUTPUT_TOO_LARGE|ENOTDIR|EEXIST)$/;
    if (isReplaced.test(String(errorCode(error)))) return "conflict";
    throw error;
  }
}
