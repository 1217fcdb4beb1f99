import { isSchema, type JsonSchema, type Schema, type WaitRef } from "#core";

const KEPT = 1000;

const nameOf = (run: string, { task, key }: WaitRef) => `${run}/${task}/${key}`;

/** The schemas of the questions last asked in this process. They can check more than their stored JSON form. */
export class AnswerSchemas {
  readonly #schemas = new Map<string, Schema>();

  remember(run: string, question: WaitRef, schema: Schema | JsonSchema): void {
    if (isSchema(schema)) this.#schemas.set(nameOf(run, question), schema);
    const [oldest] = this.#schemas.keys();
    if (oldest !== undefined && this.#schemas.size > KEPT) this.#schemas.delete(oldest);
  }

  find(run: string, question: WaitRef): Schema | undefined {
    return this.#schemas.get(nameOf(run, question));
  }
}
