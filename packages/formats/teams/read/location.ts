import { asText } from "#actors/common";
import { type Document, keepSpelling, type Path, type Remark, type Source, valueAt } from "#formats/common";

/** A place in a document, at which faults can be reported. */
export class Location {
  constructor(
    readonly source: Source,
    readonly document: Document,
    private readonly path: Path = [],
  ) {}

  at(...more: Path): Location {
    return new Location(this.source, this.document, [...this.path, ...more]);
  }

  /** Gives `undefined`, for a caller that then has nothing to give. */
  error(message: string, remark?: Remark): undefined {
    this.source.problems.error(this.document, this.path, message, remark);
    return undefined;
  }

  warn(message: string, remark?: Remark): undefined {
    this.source.problems.warn(this.document, this.path, message, remark);
    return undefined;
  }

  /** The value here as text, in which a number keeps the digits that were written. */
  text(): string | undefined {
    if (typeof valueAt(this.document.value, this.path) === "number") keepSpelling(this.document, this.path);
    const value = valueAt(this.document.value, this.path);
    return value === undefined || value === null ? undefined : asText(value);
  }

  /** `file:line:column`, unless the document is a run's stored copy. */
  describe(offset?: number): string | undefined {
    if (this.source.services) return undefined;
    const { file, line, column } = this.document.locate(this.path, { offset });
    return `${file}:${line}:${column}`;
  }
}
