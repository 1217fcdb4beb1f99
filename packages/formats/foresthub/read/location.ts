import type { z } from "zod";
import {
  adviceOnQuotes,
  type Document,
  isMapping,
  parseShape,
  type Path,
  type Problems,
  valueAt,
} from "#formats/common";

/** In this format `null` is the same as absent. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isMapping(value)) return value;
  const present = Object.entries(value).filter(([, inner]) => inner !== null && inner !== undefined);
  return Object.fromEntries(present.map(([key, inner]) => [key, withoutNulls(inner)]));
}

/** A place in a document, at which problems are reported. */
export class Location {
  constructor(
    readonly document: Document,
    readonly problems: Problems,
    readonly path: Path = [],
  ) {}

  get value(): unknown {
    return valueAt(this.document.value, this.path) ?? undefined;
  }

  at(...path: Path): Location {
    return new Location(this.document, this.problems, [...this.path, ...path]);
  }

  error(message: string, suggestion?: string): undefined {
    this.problems.error(this.document, this.path, message, { suggestion });
  }

  /** Reports one of `manifestProblems`, which do not tell that a number stands in quotes. */
  errorInManifest(message: string): undefined {
    this.error(message, adviceOnQuotes(this.document, this.path));
  }

  warn(message: string, suggestion?: string): undefined {
    this.problems.warn(this.document, this.path, message, { suggestion });
  }

  parse<T>(schema: z.ZodType<T>, value = this.value): T | undefined {
    return parseShape(schema, this.document, this.problems, { at: this.path, value: withoutNulls(value) });
  }

  /** The items of the list here. An absent list is empty. */
  items(): Location[] {
    const { value = [] } = this;
    if (Array.isArray(value)) return value.map((_, index) => this.at(index));
    return this.error(`"${this.path.at(-1)}" must be a list.`) ?? [];
  }

  /** The entries of the map here. An absent map is empty. */
  entries(what: string): [string, Location][] {
    const { value = {} } = this;
    if (isMapping(value)) return Object.keys(value).flatMap((key) => (key === "$schema" ? [] : [[key, this.at(key)]]));
    return this.error(`This must be ${what}.`) ?? [];
  }
}

/** The sound items of a list, by their ids, which must differ. An unsound one is there too, with nothing for its value. */
export function byId<T>(list: Location, what: string, schema: z.ZodType<T>, idAt: Path = ["id"]) {
  const found = new Map<string, { location: Location; value: T | undefined }>();
  for (const location of list.items()) {
    const [value, id] = [location.parse(schema), location.at(...idAt).value];
    if (typeof id !== "string") continue;
    if (found.has(id)) location.at(...idAt).error(`Another ${what} has the id ${JSON.stringify(id)}.`);
    else found.set(id, { location, value });
  }
  return found;
}
