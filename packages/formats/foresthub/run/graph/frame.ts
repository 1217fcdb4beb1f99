import { isDeepStrictEqual } from "node:util";
import { computePool } from "#compute";
import { type Context, messageOf, quote, type StepOptions } from "#core";
import { keyOf, type Reference, unknownVariable } from "../../api/references.ts";
import { coerce, toText, type Value, zeroOf } from "../../api/values.ts";
import { evaluate } from "../expressions/evaluate.ts";
import { excerpt } from "../expressions/parse.ts";
import type { Graph, OutgoingEdge, Program } from "../program.ts";
import type { Session } from "../session/session.ts";
import { sessions } from "../session/sessions.ts";
import {
  type Change,
  declared,
  type Expression,
  isLargeValueRef,
  observe,
  type OutputBinding,
  type ScopeData,
} from "./variables.ts";

/** A longer value is kept in shared state, and an expression with more text than this is worked out in a thread. */
const LARGE = 2048;
const HEAVY = 65_536;
const HEAVY_TIMEOUT_MS = 30_000;

const sizeOf = (value: Value) => (typeof value === "string" || typeof value === "object" ? value.length : 0);

/** One node's turn: the scope that it was handed, and the context through which it acts. */
export class Frame {
  /** The large values that this turn has read or written. */
  readonly #fetched = new Map<string, Value>();

  constructor(
    readonly ctx: Context,
    readonly program: Program,
    readonly node: string,
    readonly scope: ScopeData,
  ) {}

  /** Gives a fresh scope its variables and slots. Thresholds see the slots' zeros, but no initial value. */
  declare({ variables, slots }: Graph): void {
    for (const { uid, initial } of variables) this.#store(keyOf(declared(uid)), initial);
    for (const slot of slots) this.set(slot, zeroOf(slot.dataType));
  }

  /** A param that a fork was given is assigned to the main graph's variable of that name. */
  takeParams(): void {
    const { params } = this.ctx.fork ?? {};
    if (!params || this.scope.depth > 0) return;
    for (const { uid, name, dataType } of this.program.main.variables) {
      if (!Object.hasOwn(params, name) || isDeepStrictEqual(this.scope.tuned?.[name], params[name])) continue;
      this.set(declared(uid), coerce(params[name], dataType));
      this.scope.tuned = { ...this.scope.tuned, [name]: params[name] };
    }
  }

  async #read(key: string): Promise<Value | undefined> {
    const value = this.scope.values[key];
    if (value === undefined || !isLargeValueRef(value)) return value;
    const large = this.#fetched.get(key) ?? (await this.ctx.shared.get<Value>(key));
    if (large !== undefined) this.#fetched.set(key, large);
    return large;
  }

  async resolve(reference: Reference): Promise<Value> {
    const value = await this.#read(keyOf(reference));
    if (value === undefined) throw unknownVariable(reference);
    return value;
  }

  /** Every variable, by its key. */
  async resolveAll(): Promise<Map<string, Value>> {
    const all = new Map<string, Value>();
    for (const key of Object.keys(this.scope.values)) all.set(key, (await this.#read(key)) ?? "");
    return all;
  }

  #store(key: string, value: Value): void {
    const { values } = this.scope;
    const before = values[key];
    if (sizeOf(value) > LARGE) {
      this.ctx.shared.set(key, value);
      this.#fetched.set(key, value);
      values[key] = { shelved: true };
      return;
    }
    if (before !== undefined && isLargeValueRef(before)) this.ctx.shared.delete(key);
    values[key] = value;
  }

  set(reference: Reference, value: Value): void {
    const key = keyOf(reference);
    this.#store(key, value);
    if (this.scope.depth > 0) return;
    for (const each of this.program.thresholds) if (keyOf(each.variable) === key) observe(this.scope, each, value);
    this.ctx.service(sessions).find(this.ctx)?.subscriptions.offer(key, value);
  }

  apply(changes: readonly Change[]): void {
    for (const change of changes) {
      if ("set" in change) this.set(change.set, change.value);
      else this.scope.conversation = change.conversation;
    }
  }

  /** Stores one of this node's results. */
  bind(binding: OutputBinding | undefined, value: Value, slot = "output"): void {
    if (!binding?.active) return;
    const target = binding.mode === "assign" ? binding.target : { srcId: this.node, varId: slot };
    if (!target) throw new Error(`Its output ${quote(slot)} is to be assigned, but has no target.`);
    this.set(target, value);
  }

  /** `fit` changes the values before they are put in. */
  async evaluate(
    { expression, references, dataType }: Expression,
    fit?: (template: string, values: Value[]) => Value[],
  ): Promise<Value> {
    const resolved: Value[] = [];
    for (const reference of references) resolved.push(await this.resolve(reference));
    const values = fit?.(expression, resolved) ?? resolved;
    const evaluation = { expression, values, dataType };
    const size = values.reduce((sum: number, value) => sum + sizeOf(value), expression.length);
    try {
      if (size <= HEAVY) return evaluate(evaluation);
      const job = { module: "#formats/foresthub/jobs", name: "evaluate", args: [evaluation] };
      const limits = { timeoutMs: HEAVY_TIMEOUT_MS, label: "The expression" };
      return await this.ctx.step(
        "evaluate",
        ({ signal }) => this.ctx.service(computePool).job<Value>(job, { ...limits, signal }),
        { input: expression },
      );
    } catch (cause) {
      throw new Error(`The expression ${excerpt(expression)} failed. ${messageOf(cause)}`, { cause });
    }
  }

  async text(expression: Expression): Promise<string> {
    return toText(await this.evaluate(expression));
  }

  /** What an edge does to the conversation follows from its type alone. */
  async follow({ type, prompt, to }: OutgoingEdge): Promise<void> {
    if (type === "agentChoice") this.scope.conversation = [];
    else if (type === "agentDelegate" && prompt) this.scope.conversation.push(await this.text(prompt));
    else if (type === "agentTask") {
      if (!prompt) throw new Error(`Its agentTask edge to ${quote(to)} has no prompt.`);
      this.scope.conversation = [await this.text(prompt)];
    }
  }

  /** A stored step that has the workflow's devices, brokers and memory at hand. */
  step<T>(
    name: string,
    act: (session: Session, step: { key: string; signal: AbortSignal }) => T,
    options?: StepOptions,
  ) {
    const { ctx, program } = this;
    return ctx.step(
      name,
      (step) => ctx.service(sessions).use(ctx, { program, signal: step.signal }, (session) => act(session, step)),
      options,
    );
  }
}
