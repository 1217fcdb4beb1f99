import { quote } from "#core";
import { FileError, type Problem } from "#formats/common";

export const missingField = (node: string, field: string): string =>
  `Node ${quote(node)} lacks the required field ${quote(field)}.`;

/** A node lacks a required argument. If the workflow has further problems, `problems` lists those too. */
export class MissingFieldError extends FileError {
  override name = "MissingFieldError";

  constructor(
    /** The node's id. */
    readonly node: string,
    readonly field: string,
    problems: readonly Problem[] = [{ file: "workflow", line: 1, column: 1, message: missingField(node, field) }],
  ) {
    super(problems);
  }

  get nodeId(): string {
    return this.node;
  }
}
