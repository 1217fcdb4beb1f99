import { messageOf } from "#core";
import { type Expression, MAX_DEPTH, type Pipeline } from "./expressions.ts";
import { FUNCTIONS } from "./functions.ts";
import type { Branch, TemplatePart, Template } from "./parse.ts";
import { TemplateError } from "./tokens.ts";
import { bare, entryOf, isList, isMap, isTrue, kindOf, show, sortedEntries } from "./values.ts";

/** Templates run on the event loop, so they are bounded. */
const MAX_OPERATIONS = 1_000_000;
const MAX_MIB = 16;

/** Changes what an action prints, given the expression that it came from and all that was printed before. */
export type Escape = (text: string, expression: Expression, before: string) => string;

/** A template failed for want of a value, and not for one of the wrong kind. */
export class MissingValueError extends TemplateError {}

type Jump = "break" | "continue" | undefined;

class Renderer {
  text = "";
  /** The innermost is last. */
  #variables: { name: string; value: unknown }[] = [];
  #operations = 0;
  #depth = 0;
  #at = 0;

  constructor(
    private readonly template: Template,
    private readonly escape: Escape | undefined,
  ) {}

  /** `given` are the values that it failed on. An input that is missing is the empty text. */
  #fail(reason: string, at = this.#at, given: unknown[] = []): never {
    const lacksValue = given.some((value) => (bare(value) ?? "") === "");
    throw new (lacksValue ? MissingValueError : TemplateError)(reason, this.template.source, at);
  }

  /** Renders a template, which sees no variables but its own. */
  enter(parts: TemplatePart[], data: unknown): void {
    if (++this.#depth > MAX_DEPTH) this.#fail(`templates call each other more than ${MAX_DEPTH} deep`);
    const outer = this.#variables;
    this.#variables = [{ name: "$", value: data }];
    this.#walk(parts, data);
    this.#variables = outer;
    this.#depth--;
  }

  #spend(operations: number): void {
    if ((this.#operations += operations) > MAX_OPERATIONS)
      this.#fail(`it takes more than ${MAX_OPERATIONS} operations`);
  }

  #bounded<T>(value: T): T {
    if (typeof value === "string" && value.length > MAX_MIB * 2 ** 20) this.#fail(`its text is past ${MAX_MIB} MiB`);
    return value;
  }

  #walk(parts: TemplatePart[], dot: unknown): Jump {
    this.#spend(parts.length + 1);
    for (const part of parts) {
      const jump = this.#visit(part, dot);
      if (jump) return jump;
      this.#bounded(this.text);
    }
    return undefined;
  }

  #visit(part: TemplatePart, dot: unknown): Jump {
    if (typeof part === "string") return void (this.text += part);
    switch (part.kind) {
      case "break":
      case "continue":
        return part.kind;
      case "template":
        this.#at = part.at;
        return void this.enter(this.template.named.get(part.name) ?? [], part.value && this.#evaluate(part.value, dot));
      case "action": {
        const value = this.#evaluate(part.pipeline.value, dot);
        if (part.pipeline.variables.length > 0) return void this.#assign(part.pipeline, [value]);
        const text = value === undefined || value === null ? "<no value>" : show(value);
        return void (this.text += this.escape ? this.escape(text, part.pipeline.value, this.text) : text);
      }
      default: {
        const known = this.#variables.length;
        const jump = this.#branch(part, dot);
        this.#variables.length = known;
        return jump;
      }
    }
  }

  #branch({ kind, pipeline, body, otherwise }: Branch, dot: unknown): Jump {
    const value = this.#evaluate(pipeline.value, dot);
    if (kind !== "range") {
      this.#assign(pipeline, [value]);
      return isTrue(value) ? this.#walk(body, kind === "with" ? value : dot) : this.#walk(otherwise, dot);
    }
    const entries = this.#entriesOf(bare(value), pipeline.value.at);
    if (entries.length === 0) {
      this.#assign(pipeline, [value, value]);
      return this.#walk(otherwise, dot);
    }
    const known = this.#variables.length;
    for (const [key, item] of entries) {
      this.#assign(pipeline, pipeline.variables.length === 2 ? [key, item] : [item]);
      if (this.#walk(body, item) === "break") break;
      this.#variables.length = known;
    }
    return undefined;
  }

  #entriesOf(value: unknown, at: number): [unknown, unknown][] {
    if (value === undefined || value === null) return [];
    if (isList(value)) return [...value.entries()];
    if (isMap(value)) return sortedEntries(value);
    if (typeof value !== "number" || !Number.isInteger(value)) this.#fail(`cannot range over ${kindOf(value)}`, at);
    this.#spend(Math.max(value, 0));
    return Array.from({ length: value }, (_, count) => [count, count]);
  }

  #assign({ variables, declares }: Pipeline, values: unknown[]): void {
    for (const [index, name] of variables.entries()) {
      const known = declares ? undefined : this.#variables.findLast((each) => each.name === name);
      if (known) known.value = values[index];
      else this.#variables.push({ name, value: values[index] });
    }
  }

  #evaluate(expression: Expression, dot: unknown): unknown {
    this.#at = expression.at;
    this.#spend(1);
    switch (expression.kind) {
      case "literal":
        return expression.value;
      case "variable":
        return expression.name === "." ? dot : this.#variables.findLast(({ name }) => name === expression.name)?.value;
      case "fields":
        return expression.names.reduce(
          (value, name, index) => {
            if (isMap(bare(value))) return entryOf(value, name);
            const path = index === 0 ? "its subject" : `.${expression.names.slice(0, index).join(".")}`;
            return this.#fail(`cannot read .${name}, since ${path} is ${kindOf(value)}`, expression.at, [value]);
          },
          this.#evaluate(expression.of, dot),
        );
      case "call":
        return this.#bounded(this.#call(expression, dot));
    }
  }

  #call({ name, args, at }: Expression & { kind: "call" }, dot: unknown): unknown {
    const called = FUNCTIONS.get(name);
    const values: unknown[] = [];
    for (const arg of args) {
      values.push(this.#evaluate(arg, dot));
      if (called?.stopsAt?.(values.at(-1))) break;
    }
    try {
      return called?.run(...values);
    } catch (error) {
      return this.#fail(`${name}: ${messageOf(error)}`, at, values);
    }
  }
}

/** Throws a `TemplateError`. */
export function render(template: Template, data: unknown, escape?: Escape): string {
  const renderer = new Renderer(template, escape);
  renderer.enter(template.parts, data);
  return renderer.text.toWellFormed();
}

/** Whether a rendered condition holds. */
export const isTruthy = (text: string): boolean => !["", "false", "0", "no"].includes(text.trim().toLowerCase());
