import {
  decodeRecord,
  digest,
  encodeRecord,
  RUN_STATUSES,
  type RunStatus,
  type RunSummary,
  storageKey,
  type Tags,
} from "#core";
import type { NeededCode } from "../cluster/code.ts";

/**
 * What the index keeps. A run has one row with its summary, and a posting in each list that it belongs to. A posting is
 * only a key: the list's name, a time and the run. So a list read backwards gives the newest first.
 */
export interface Listed {
  summary: RunSummary;
  /** How many entries the run had by then. */
  entries: number;
  /** Set while it has an open question. */
  asks?: true;
  code?: NeededCode;
  /** Set once nothing but its tombstone is left. */
  swept?: true;
}

/** Sorts after every character of a key. */
export const END = "~";
export const POSTING = encodeRecord({});
/** The list of runs that have a time at which they are to be removed, by that time. */
export const EXPIRING = "expires ";
/** The list of runs that a prune has begun to remove. */
export const HALF_PRUNED = "pruning ";

export const FORKS = "forks ";
/** The list of runs and keyed actors that have open questions. */
export const ASKING = "asks ";

const TIME_DIGITS = 11;
const timeKey = (time: number) =>
  Math.min(Math.max(Math.floor(time), 0), Number.MAX_SAFE_INTEGER)
    .toString(36)
    .padStart(TIME_DIGITS, "0");

/** Where a run stands in a list. */
export const placeOf = (time: number, run = ""): string => timeKey(time) + run;
export const runAt = (place: string): string => place.slice(TIME_DIGITS);

export const rowKey = (run: string): string => `run ${run}`;
export const countKey = (list: string): string => `count ${list}`;

export const encodeListed = (listed: Listed): Uint8Array => encodeRecord(listed);
export const decodeListed = (bytes: Uint8Array): Listed => decodeRecord<Listed>(bytes, "The index of runs", "summary");
/** The length of a workflow's list, with its name, which the key may hold only as a digest. */
export interface Count {
  count: number;
  workflow?: string;
  /** In place of `workflow`, on the count of the unfinished runs that need this code. */
  code?: NeededCode;
}

export const encodeCount = (count: Count): Uint8Array => encodeRecord(count);
export const decodeCount = (bytes: Uint8Array | undefined): Count =>
  bytes ? decodeRecord<Count>(bytes, "The index of runs", "count") : { count: 0 };

/** A set of runs: all, those of one workflow, those with one tag, or one run's forks. It has a list for each status. */
export const EVERY_RUN = "*";
export const workflowSet = (name: string): string => `w${storageKey(name)}`;
export const forkSets = (parent: string | undefined): string[] =>
  parent === undefined ? [] : [`f${storageKey(parent)}`];
export const tagSets = (tags: Tags = {}): string[] =>
  Object.entries(tags).map(([name, value]) => `t${digest(`${name}=${value}`).slice(0, 16)}`);

export const listOf = (actors: boolean, set: string, status: RunStatus): string =>
  `${actors ? "a" : "r"}${set} ${status} `;

/** What the names of one workflow's lists begin with, or of every workflow's. */
export const workflowLists = (actors: boolean, name?: string): string =>
  `${actors ? "a" : "r"}${name === undefined ? "w" : `${workflowSet(name)} `}`;

export const statusIn = (list: string) => list.split(" ").at(-2) as RunStatus;

export const inEveryStatus = (list: string): string[] =>
  RUN_STATUSES.map((status) => list.replace(/\S+ $/, `${status} `));

/** Only a workflow's lists are counted. Most tags name only a few runs, and each count is one more row. */
export const countedList = ({ summary: { actor, workflow, status, pruned } }: Listed): string | undefined =>
  pruned ? undefined : listOf(actor === true, workflowSet(workflow), status);

/** What the names of the counts by code begin with. They have no lists. */
export const BY_CODE = "code ";
export const codeCount = (code: NeededCode): string => BY_CODE + digest(JSON.stringify(code)).slice(0, 22);

function listsOf(listed: Listed): string[] {
  const { actor = false, workflow, status, tags, pruned, forkedFrom } = listed.summary;
  if (listed.swept) return [];
  const sets = [EVERY_RUN, workflowSet(workflow), ...tagSets(tags), ...forkSets(forkedFrom)];
  const lists = pruned ? [HALF_PRUNED] : sets.map((set) => listOf(actor, set, status));
  if (listed.asks) lists.push(ASKING);
  return forkedFrom === undefined ? lists : [...lists, FORKS];
}

export function postingsOf(run: string, listed: Listed): string[] {
  const { createdAt, expiresAt } = listed.summary;
  const postings = listsOf(listed).map((list) => list + placeOf(createdAt, run));
  return expiresAt === undefined ? postings : [...postings, EXPIRING + placeOf(expiresAt, run)];
}
