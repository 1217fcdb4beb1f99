import { TroupeError } from "#core";

/** Lines and columns count from 1. */
export interface Position {
  file: string;
  line: number;
  column: number;
}

export interface Problem extends Position {
  message: string;
  /** What to do about it, as a sentence. */
  suggestion?: string;
}

export type Path = readonly (string | number)[];

export interface Target {
  /** Points at the last key of the path, and not at its value. */
  key?: boolean;
  /** Points this many characters into a text. */
  offset?: number;
}

/** One YAML document, or a JSON file. */
export interface Document {
  readonly file: string;
  /** Plain data, with aliases and merge keys resolved. */
  readonly value: unknown;
  /** Where the value at `path` stands, or the nearest one around it that exists. */
  locate(path: Path, target?: Target): Position;
  /** How the number or boolean at `path` is written, such as `1.10` or `True`. */
  spelling?(path: Path): string | undefined;
  /** Whether the value at `path` has a YAML anchor, or holds one. */
  holdsAnchor?(path: Path): boolean;
}

export const describeProblem = ({ file, line, column, message, suggestion }: Problem): string =>
  `${file}:${line}:${column}: ${message}${suggestion ? ` ${suggestion}` : ""}`;

const MOST_SHOWN = 100;

/** A data file that cannot be run. Its message has a line for each problem. */
export class FileError extends TroupeError {
  constructor(readonly problems: readonly Problem[]) {
    const lines = problems.slice(0, MOST_SHOWN).map(describeProblem);
    if (problems.length > MOST_SHOWN) lines.push(`... and ${problems.length - MOST_SHOWN} more.`);
    super("INVALID_FILE", (problems.length > 1 ? [`${problems.length} problems:`, ...lines] : lines).join("\n"));
  }
}

export interface Remark extends Target {
  suggestion?: string;
}

function inOrder(problems: Problem[]): Problem[] {
  const distinct = new Map(problems.map((problem) => [describeProblem(problem), problem]));
  return [...distinct.values()].sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line || a.column - b.column);
}

/** Gathers all that is wrong with some files, so that it is reported at once. */
export class Problems {
  readonly #errors: Problem[] = [];
  readonly #warnings: Problem[] = [];

  error(document: Document, path: Path, message: string, { suggestion, ...target }: Remark = {}): void {
    this.errorAt(document.locate(path, target), message, suggestion);
  }

  warn(document: Document, path: Path, message: string, { suggestion, ...target }: Remark = {}): void {
    this.warnAt(document.locate(path, target), message, suggestion);
  }

  errorAt(position: Position, message: string, suggestion?: string): void {
    this.#errors.push({ ...position, message, ...(suggestion && { suggestion }) });
  }

  warnAt(position: Position, message: string, suggestion?: string): void {
    this.#warnings.push({ ...position, message, ...(suggestion && { suggestion }) });
  }

  add(other: Problems): void {
    for (const error of other.#errors) this.#errors.push(error);
    for (const warning of other.#warnings) this.#warnings.push(warning);
  }

  get failed(): boolean {
    return this.#errors.length > 0;
  }

  get warnings(): Problem[] {
    return inOrder(this.#warnings);
  }

  /** Throws a `FileError` if there is any error. */
  check(): void {
    if (this.failed) throw new FileError(inOrder(this.#errors));
  }
}
