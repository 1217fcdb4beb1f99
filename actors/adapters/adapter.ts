import type { ReviewOptions } from "#actors/agents";
import type { Context, JsonSchema, Schema } from "#core";

export type Args = Record<string, unknown>;

export type FieldType = "string" | "number" | "integer" | "boolean" | "array" | "object";

export interface Field {
  /** Default: any. Text and numbers are converted into each other where the meaning is plain. */
  type?: FieldType | readonly FieldType[];
  description?: string;
  required?: boolean;
  enum?: readonly string[];
  /** Other names that it may go by. */
  aliases?: readonly string[];
  /** Its text has a syntax, as a command or a glob does, so placeholders must come as a `CommandText`. */
  words?: boolean;
  /** A limit or a permission, which a workflow's author may set and a model may not. */
  authorOnly?: boolean;
}

/** What an action is given beside its arguments. It runs inside one stored step. */
export interface AdapterContext {
  readonly executionId: string;
  readonly nodeId: string;
  /** An absolute path. */
  readonly workspace: string;
  /** The same three, spelt as the fields of events are. */
  readonly execution_id: string;
  readonly node_id: string;
  readonly workspace_root: string;
  /** The same on every retry: hand it to services that take an idempotency key. */
  readonly key: string;
  readonly signal: AbortSignal;
  /** Records a `node_log` event. */
  log(line: string, stream?: "stdout" | "stderr"): void;
}

interface Described<Input> {
  description?: string;
  fields?: Readonly<Record<string, Field>>;
  /** A JSON Schema or a Standard Schema, in place of `fields`. */
  parameters?: JsonSchema | Schema;
  /** It is never offered to a model as a tool. */
  authorOnly?: boolean;
  /** Whether a person must confirm the call. A function may return what to ask about. */
  destructive?: boolean | ((args: Input, context: { workspace: string }) => Harm | Promise<Harm>);
}

type Harm = string | boolean | undefined;

export interface Action<Input = Args> extends Described<Input> {
  run(args: Input, context: AdapterContext): unknown;
}

/** An action that makes its own steps and waits, as a durable sleep or a model's tool loop must. */
export interface DurableAction<Input = Args> extends Described<Input> {
  perform(args: Input, ctx: Context, call: ActionCall): Promise<unknown>;
}

export type AnyAction = Action | DurableAction;

export interface Adapter<Each extends AnyAction = AnyAction> {
  readonly name: string;
  readonly description?: string;
  readonly actions: Readonly<Record<string, Each>>;
}

/** What a run tells the adapters. */
export interface AdapterRunOptions {
  /** The folder that files and commands are confined to. Default: the current one. */
  workspace?: string;
  /** What stands for the current folder, so that it is the same wherever the run goes on. */
  defaultWorkspace?: string;
  /** Allows beforehand whatever would need confirmation. */
  yes?: boolean;
  /** Set in place of `yes` on a fork or an import of a run that had it, whose past holds no questions. */
  yesWithdrawn?: boolean;
  /** Stores a model's writes, edits and deletes in place of making them. */
  stage?: boolean;
}

/** What the caller of an action tells it. */
export interface ActionCall {
  /** Default: the executor's id. */
  node?: string;
  /** Users' own adapters, beside the node's and the built-in ones. */
  adapters?: readonly Adapter[];
  /** Takes what `utility.set-variable` sets. */
  remember?(key: string, value: unknown): void;
  /** Puts an `ai` action's output through the review. */
  review?: ReviewOptions;
  /** A model chose the arguments. */
  byModel?: boolean;
}
