import type { Change } from "../run/graph/variables.ts";
import { keyOf, type Reference, unknownVariable } from "./references.ts";
import { type VariableSubscription, Subscriptions } from "./subscriptions.ts";
import { cast, type DataType, toPlain, type Value } from "./values.ts";

/** `"declared/count"` is short for `{ srcId: "declared", varId: "count" }`, and so is `"count"`. */
export type VariableReference = Reference | string;

function toReference(reference: VariableReference): Reference {
  if (typeof reference !== "string") return { srcId: reference.srcId, varId: reference.varId };
  const slash = reference.indexOf("/");
  return { srcId: slash < 0 ? "declared" : reference.slice(0, slash), varId: reference.slice(slash + 1) };
}

/** A number takes `dataType`; or else it is an int if it is whole and the variable holds one. */
export function toValue(value: unknown, dataType?: DataType, held?: Value): Value {
  if (!["bigint", "number", "boolean", "string"].includes(typeof value) && !(value instanceof Uint8Array)) {
    throw new TypeError("A variable holds a number, a bigint, a boolean, a string or bytes.");
  }
  const type = dataType ?? (typeof held === "bigint" && Number.isInteger(value) ? "int" : undefined);
  return type ? cast(value as Value, type) : (value as Value);
}

const changesOf = new WeakMap<Scope, Change[]>();

/** The variables and the conversation, as a custom node sees them. An int is a number, unless that would lose digits. */
export class Scope {
  readonly #changes: Change[] = [];
  readonly #values: Map<string, Value>;
  readonly #shared: Subscriptions | undefined;
  #own: Subscriptions | undefined;
  #conversation: readonly string[];

  /** With no arguments it is empty, and stands alone, which suits a test of a custom node. */
  constructor(values = new Map<string, Value>(), conversation: readonly string[] = [], shared?: Subscriptions) {
    [this.#values, this.#conversation, this.#shared] = [values, conversation, shared];
    changesOf.set(this, this.#changes);
  }

  /** Throws if there is no such variable. */
  resolve(reference: VariableReference): Value {
    const value = this.#values.get(keyOf(toReference(reference)));
    if (value === undefined) throw unknownVariable(toReference(reference));
    return toPlain(value);
  }

  /** Creates the variable if need be. */
  set(reference: VariableReference, value: Value, dataType?: DataType): void {
    const set = toReference(reference);
    const typed = toValue(value, dataType, this.#values.get(keyOf(set)));
    this.#values.set(keyOf(set), typed);
    this.#changes.push({ set, value: typed });
    this.#own?.offer(keyOf(set), typed);
  }

  /** Every later write, also of an equal value, until the subscription is closed or the workflow stops. */
  subscribe(reference: VariableReference, listener?: (value: Value) => void): VariableSubscription {
    const rethrow = (error: unknown) => {
      throw error;
    };
    return (this.#shared ?? (this.#own ??= new Subscriptions(rethrow))).add(toReference(reference), listener);
  }

  /** The user messages that the next agent is given. */
  getConversation(): string[] {
    return [...this.#conversation];
  }

  setConversation(messages: string | readonly string[]): void {
    const conversation = [messages].flat().map(String);
    this.#conversation = conversation;
    this.#changes.push({ conversation });
  }
}

/** What has been done to a scope, in order. */
export const changesIn = (scope: Scope): Change[] => changesOf.get(scope) ?? [];
