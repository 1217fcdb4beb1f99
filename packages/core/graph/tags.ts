import { TroupeError } from "../errors.ts";
import { nameProblem, quote } from "../names.ts";
import { isPlain } from "../values/plain.ts";

/** Texts by which runs and keyed actors are found, such as `{ customer: "acme" }`. */
export type Tags = Readonly<Record<string, string>>;

export const MOST_TAGS = 16;
const LONGEST_NAME = 64;
const LONGEST_VALUE = 256;

function tagProblem(name: string, value: unknown): string | undefined {
  if (name.length > LONGEST_NAME) return `A tag's name must be at most ${LONGEST_NAME} characters long.`;
  if (nameProblem(name)) return `A tag's name ${nameProblem(name)}.`;
  // The command line and the HTTP API write a tag as NAME=VALUE.
  if (name.includes("=")) return `The name of the tag ${quote(name)} must not hold "=".`;
  if (name === "__proto__") return `A tag cannot be named ${quote(name)}.`;
  if (typeof value === "string" && value.length > LONGEST_VALUE)
    return `The tag ${quote(name)} must be at most ${LONGEST_VALUE} characters long.`;
  return nameProblem(value) && `The tag ${quote(name)} ${nameProblem(value)}.`;
}

/** Gives a copy of `tags`, or throws unless they can be added to those that a run has `already`. */
export function checkTags(tags: unknown, already: Tags = {}): Tags {
  if (!isPlain(tags)) throw new TroupeError("INVALID_ARGUMENT", "tags must be an object of texts.");
  const count = Object.keys({ ...already, ...tags }).length;
  if (count > MOST_TAGS)
    throw new TroupeError("INVALID_ARGUMENT", `A run can have at most ${MOST_TAGS} tags, and these make ${count}.`);
  for (const [name, value] of Object.entries(tags)) {
    const problem = tagProblem(name, value);
    if (problem) throw new TroupeError("INVALID_ARGUMENT", problem);
  }
  return { ...tags } as Tags;
}

export const hasTags = (tags: Tags | undefined, wanted: Tags): boolean =>
  Object.entries(wanted).every(([name, value]) => tags?.[name] === value);
