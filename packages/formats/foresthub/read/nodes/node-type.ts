import type { z } from "zod";
import { quote, suggest } from "#core";
import { missingField } from "../../api/missing-field.ts";
import type {
  DataType,
  ForestHubFunction,
  Expression,
  ForestHubNode,
  Frame,
  OutgoingEdge,
  OutputBinding,
  Program,
  Reference,
  ToolOffer,
  Value,
} from "../../run/index.ts";
import type { Bindings, BoundChannel } from "../bindings.ts";
import type { Location } from "../location.ts";

/** `timer` is a trigger that control can also reach, and `tool` is only ever called. */
export type Role = "action" | "trigger" | "entry" | "timer" | "tool";

export interface Wiring {
  role: Role;
  /** Those of an action. Default: `ctrl`. */
  ports?: readonly string[] | "any";
  /** A port may have several edges. */
  branching?: boolean;
  /** An agent may have a `tool` edge to it. */
  callable?: boolean;
}

export interface Behaviour {
  run?: ForestHubNode["run"];
  pure?: boolean;
  tools?(): ToolOffer[];
}

export interface ForestHubNodeType<Args extends z.ZodObject = z.ZodObject> extends Wiring {
  /** What has no default is required. */
  args: Args;
  /** Gives nothing if it has reported a problem, or lacks a binding that a check does without. */
  build(args: z.infer<Args>, node: ForestHubNodeBuilder): Behaviour | undefined;
}

export const nodeType = <Args extends z.ZodObject>(type: ForestHubNodeType<Args>): ForestHubNodeType => type;

/** What all the graphs of a workflow are built with. */
export interface Build {
  program: Program;
  bindings: Bindings;
  /** Whether to ask for what only a running workflow needs, such as a key. */
  toRun: boolean;
  /** Gives the folder of a collection of the local index, or reports why there is none. */
  folderOf(collection: string, location: Location): string | undefined;
  /** The channel that listens on each serial port and MQTT filter. */
  listeners: Map<string, string>;
  missing: { node: string; field: string }[];
}

/** What one graph's nodes tell each other, for checks that can be made only when all are known. */
export interface Notes {
  slots: (Reference & { dataType: DataType })[];
  /** What is declared, and with a `location` what a node writes. */
  written: (Reference & { dataType: DataType; location?: Location })[];
  expressions: { expression: Expression; location: Location }[];
  /** The references that are used outside expressions. */
  references: { reference: Reference; location: Location }[];
  /** What a `srcId` may name here. */
  sources: Set<string>;
  toolsOf(id: string): ToolOffer[];
}

/** What an absent expression amounts to: it fails when it is used. */
const NO_EXPRESSION: Expression = { expression: "", references: [], dataType: "int" };

/** One node, as its type sees it. */
export class ForestHubNodeBuilder {
  constructor(
    readonly id: string,
    readonly location: Location,
    readonly build: Build,
    private readonly notes: Notes,
    /** Its edges other than `tool` edges, each with where it stands. */
    readonly edges: ReadonlyMap<OutgoingEdge, Location>,
    readonly wired: { asTool: boolean; reached: boolean; tools: string[] },
  ) {}

  argument(...path: (string | number)[]): Location {
    return this.location.at("arguments", ...path);
  }

  edgesOn(port: string): OutgoingEdge[] {
    return [...this.edges.keys()].filter((edge) => edge.port === port);
  }

  /** Where an action goes on. */
  get next(): OutgoingEdge | undefined {
    return this.edgesOn("ctrl")[0];
  }

  /** Makes the `run` of an action that does its work and goes on. */
  doing(work: (frame: Frame) => Promise<unknown>): ForestHubNode["run"] {
    return async (frame) => {
      await work(frame);
      return this.next;
    };
  }

  /** The same for an action that has one result, which goes where `output` says. */
  giving(output: OutputBinding | undefined, type: DataType, work: (frame: Frame) => Promise<Value>) {
    const binding = this.output(output, type);
    return this.doing(async (frame) => frame.bind(binding, await work(frame)));
  }

  /** Where a trigger leads, whatever its edge calls the port. */
  get target(): OutgoingEdge | undefined {
    return [...this.edges.keys()].at(-1);
  }

  expression(given: Expression | undefined, ...path: string[]): Expression {
    const expression = given ?? NO_EXPRESSION;
    if (!this.wired.asTool) this.notes.expressions.push({ expression, location: this.argument(...path, "expression") });
    return expression;
  }

  /** Notes where one of its results goes. A slot that is emitted exists from the start, even if it is inactive. */
  output(binding: OutputBinding | undefined, dataType: DataType, varId = "output"): OutputBinding | undefined {
    if (this.wired.asTool || !binding) return undefined;
    if (binding.mode === "emit") this.notes.slots.push({ srcId: this.id, varId, dataType });
    else if (binding.target) this.writes(binding.target, dataType, binding.active);
    else if (binding.active)
      this.location.warn(`Node ${quote(this.id)} will fail: it assigns ${quote(varId)} to no target.`);
    return binding;
  }

  writes(reference: Reference, dataType: DataType, isActive = true): void {
    this.notes.written.push({ ...reference, dataType, location: this.location });
    if (isActive) this.uses(reference);
  }

  uses(reference: Reference): void {
    this.notes.references.push({ reference, location: this.location });
  }

  channel<Type extends BoundChannel["type"]>(field: string, ...types: Type[]) {
    const location = this.argument(field);
    const [id, { channels }] = [String(location.value), this.build.bindings];
    if (!channels.has(id)) {
      return location.error(
        `Node ${quote(this.id)} names the channel ${quote(id)}, which is not declared.`,
        suggest(id, channels.keys()),
      );
    }
    const channel = channels.get(id);
    if (!channel || types.includes(channel.type as Type))
      return channel as Extract<BoundChannel, { type: Type }> | undefined;
    return location.error(
      `Node ${quote(this.id)} needs a channel of type ${types.join(" or ")}, but ${quote(id)} is ${channel.type}.`,
    );
  }

  /** Several nodes may listen to one channel, but only one channel to a port or a filter. */
  listensOn(source: string, channel: string): void {
    const other = this.build.listeners.get(source) ?? channel;
    this.build.listeners.set(source, other);
    if (other !== channel)
      this.location.error(`The channels ${quote(other)} and ${quote(channel)} both listen on ${source}.`);
  }

  /** The function that a call names, by `functionId` or else by the node's own id. */
  called(): ForestHubFunction | undefined {
    const { functions } = this.build.program;
    const named = this.location.at("functionId");
    const id = typeof named.value === "string" && named.value !== "" ? named.value : this.id;
    const found = functions.get(id) ?? functions.get(this.id);
    return (
      found ??
      named.error(`Node ${quote(this.id)} calls the unknown function ${quote(id)}.`, suggest(id, functions.keys()))
    );
  }

  offeredTools(): ToolOffer[] {
    return this.wired.tools.flatMap((id) => this.notes.toolsOf(id));
  }

  lacks(field: string): undefined {
    this.build.missing.push({ node: this.id, field });
    this.argument(...field.split(".")).error(missingField(this.id, field));
  }
}
