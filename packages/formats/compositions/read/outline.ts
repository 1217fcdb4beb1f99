import type { Fields } from "#core";
import { type Document, isMapping, type Path, type Problems, type Remark } from "#formats/common";

/** A step as it was written. Its shape may be wrong, since all faults are to be found in one pass. */
export interface Entry {
  id: string;
  fields: Fields;
  path: Path;
  /** The place, in the composition's list, of the step or of the parallel step that holds it. */
  position: number;
  isChild: boolean;
}

export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export const isEmpty = (value: unknown): boolean =>
  value === undefined ||
  value === null ||
  (typeof value !== "number" && typeof value !== "boolean" && Object.keys(value).length === 0);

/** The names that a field gives, alone or in a list, each with its place. */
export function namesAt(value: unknown, path: Path): [name: string, path: Path][] {
  if (typeof value === "string") return value === "" ? [] : [[value, path]];
  return listOf(value).flatMap((item, at): [string, Path][] =>
    typeof item === "string" ? [[item, [...path, at]]] : [],
  );
}

function entriesOf(steps: unknown, path: Path, parent?: number): Entry[] {
  return listOf(steps).flatMap((fields, at) => {
    if (!isMapping(fields)) return [];
    const id = typeof fields.id === "string" ? fields.id : "";
    const entry = { id, fields, path: [...path, at], position: parent ?? at, isChild: parent !== undefined };
    return [
      entry,
      ...entriesOf(fields.kind === "parallel" && fields.branches, [...entry.path, "branches"], entry.position),
    ];
  });
}

/** A composition's steps, children included, and where to report what is wrong with them. */
export class Outline {
  readonly entries: Entry[];
  readonly byId: ReadonlyMap<string, Entry>;

  constructor(
    readonly fields: Fields,
    readonly path: Path,
    private readonly document: Document,
    private readonly problems: Problems,
  ) {
    this.entries = entriesOf(fields.steps, [...path, "steps"]);
    this.byId = new Map(this.entries.toReversed().map((entry) => [entry.id, entry]));
  }

  get ids(): string[] {
    return this.entries.map(({ id }) => id).filter(Boolean);
  }

  error(path: Path, message: string, remark?: Remark): void {
    this.problems.error(this.document, path, message, remark);
  }

  warn(path: Path, message: string, remark?: Remark): void {
    this.problems.warn(this.document, path, message, remark);
  }
}
