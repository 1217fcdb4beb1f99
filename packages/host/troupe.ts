import type { Agent } from "#actors/agents";
import type { LineChange, LineValue } from "#actors/hardware";
import {
  type BoundTrigger,
  certain,
  checkOptions,
  compareVersions,
  describePlace,
  type HttpRoute,
  isDefinition,
  listOf,
  meets,
  type OptionRules,
  TroupeError,
  type Workflow,
} from "#core";
import { CLOSE_OPTIONS, type CloseOptions, type Session, Troupe as Kernel } from "#runtime";
import { AgentConversation, type ConversationSummary, listConversations } from "./conversation/conversation.ts";
import { prepareToHost } from "./hardware/node.ts";
import { listDevices, type NodeDevices, setDevice, watchDevices, type WatchDevicesOptions } from "./hardware/remote.ts";
import type { HttpAddress, HttpServer } from "./http.ts";
import type { RunOptions } from "./settings.ts";
import { HostedTrigger, type TriggerNode } from "./triggers/hosted-trigger.ts";
import { actorIdOf, listTriggers, type TriggerInfo } from "./triggers/list.ts";

const ROUTE_OPTIONS: OptionRules<HttpRoute> = {
  method: "string",
  path: "string",
  allowOrigins: ["boolean", listOf("string")],
  handle: "function",
};
const WATCH_OPTIONS: OptionRules<WatchDevicesOptions> = { signal: "object", onGap: "function" };

const closing = new WeakSet<object>();

const sessions = new WeakMap<object, Session>();

/** For the host's functions that are no part of the public API. */
export const sessionOf = (troupe: Troupe): Session => certain(sessions.get(troupe), "session");

/** Whether `close` has been called. A route then knows that it was not the client who ended a stream. */
export const isClosing = (troupe: Troupe): boolean => closing.has(troupe);

/** What `open` gives: a client of the store, and a node for what it hosts, with their triggers and an HTTP server. */
export class Troupe<Options extends RunOptions = RunOptions> extends Kernel<Options> {
  readonly #session: Session;
  readonly #node: TriggerNode;
  readonly #runsTriggersOf: (workflow: Workflow) => boolean;
  /** By their actors' ids. */
  readonly #triggers = new Map<string, HostedTrigger>();
  #closing: Promise<void> | undefined;

  constructor(session: Session, server: HttpServer | undefined, runsTriggers: boolean) {
    super(session);
    this.#session = session;
    sessions.set(this, session);
    this.#node = { id: session.env.id, troupe: this, server, logger: session.env.logger };
    const { name, backend } = session.env;
    // Each domain counts its own firings, so a workflow with a home must be fired in that one alone.
    this.#runsTriggersOf = ({ shape: { home } }) =>
      runsTriggers && (!home || !backend.distributed || home.node === name);
  }

  /** Where this node serves HTTP, if it was opened with `http`. */
  get http(): HttpAddress | undefined {
    return this.#node.server?.address;
  }

  /** Adds a route to this node's HTTP server, until `signal` aborts. */
  serve(route: HttpRoute, signal: AbortSignal = new AbortController().signal): void {
    checkOptions("serve()", route, ROUTE_OPTIONS);
    if (!this.#node.server) throw new TroupeError("INVALID_ARGUMENT", "To serve a route, open with `http`.");
    this.#node.server.add(route, signal);
  }

  /** Makes this process a node for these workflows and keyed executors, with the workflows' triggers and resident runs. */
  override async host(...hosted: Parameters<Kernel["host"]>): Promise<void> {
    await prepareToHost(this.#session, hosted.filter(isDefinition), this.#runsTriggersOf);
    await super.host(...hosted);
    const workflows = hosted.filter((each) => each.kind === "workflow").filter(this.#runsTriggersOf);
    for (const workflow of workflows) await this.#session.ensureNode().residents.keep(workflow);
    await Promise.all(workflows.flatMap((workflow) => workflow.triggers.map((each) => this.#run(workflow, each))));
    if (this.#node.server && !this.#closing) this.#node.server.ready = true;
  }

  /** Of several versions of a workflow that have the same trigger, the newest gets the runs. */
  async #run(workflow: Workflow, trigger: BoundTrigger): Promise<void> {
    const { name, labels = {}, devices = [], backend, logger } = this.#session.env;
    const { place } = trigger.source;
    if (place && !meets({ name, labels, devices }, place)) {
      const message = `The trigger does not listen here: it needs ${describePlace(place)}.`;
      return logger()[backend.distributed ? "info" : "warn"](
        { workflow: workflow.name, trigger: trigger.source.id },
        message,
      );
    }
    const id = actorIdOf(workflow.name, trigger.source.id);
    const known = this.#triggers.get(id);
    if (known && compareVersions(workflow.shape.version, known.workflow.shape.version) < 0) return;
    const hosted = Object.assign(known ?? new HostedTrigger(this.#node, workflow, trigger), { workflow, trigger });
    this.#triggers.set(id, hosted);

    await super.host(hosted.actor);
    if (this.#closing) return;
    hosted.listen();
    await hosted.announce();
  }

  /** A handle on one conversation of a keyed agent. Any process can make one, whether or not it hosts the agent. */
  conversation<In, Out>(agent: Agent<In, Out>, key: string): AgentConversation<In, Out> {
    return new AgentConversation(this.#session, agent, key);
  }

  /** An agent's conversations, the one that changed last first. */
  conversations(agent: Agent<never, unknown>): Promise<ConversationSummary[]> {
    return listConversations(this, agent);
  }

  /** The triggers that nodes have run on this store, with their counts. It needs no code and no node. */
  triggers(): Promise<TriggerInfo[]> {
    return listTriggers(this);
  }

  /** The devices of the live nodes, with the values and counts of their lines. */
  devices(): Promise<NodeDevices[]> {
    return listDevices(this);
  }

  /** Sets a simulated input, such as `header:4`, on the node that has it. Gives the value that it took. */
  async setDevice(name: string, value: LineValue | Uint8Array, options: { node?: string } = {}): Promise<LineValue> {
    checkOptions("setDevice()", options, { node: "string" } satisfies OptionRules<typeof options>);
    return setDevice(this, name, value, options.node);
  }

  /** Each line's present value, and then its changes, until `signal` aborts. */
  watchDevices(options: WatchDevicesOptions = {}): AsyncIterable<LineChange & { node: string }> {
    checkOptions("watchDevices()", options, WATCH_OPTIONS);
    return watchDevices(this, options);
  }

  /** Stops triggers and work, and disconnects. Unfinished runs stay in the store, for another node or the next start. */
  override async close(options: CloseOptions = {}): Promise<void> {
    checkOptions("close()", options, CLOSE_OPTIONS);
    return (this.#closing ??= this.#close(options.graceMs ?? 1000));
  }

  async #close(graceMs: number): Promise<void> {
    closing.add(this);
    const deadline = Date.now() + graceMs;
    for (const trigger of this.#triggers.values()) trigger.stop();
    // Requests under way still need the store.
    if (this.#node.server) await this.#node.server.close(graceMs);
    await super.close({ graceMs: Math.max(0, deadline - Date.now()) });
  }
}
