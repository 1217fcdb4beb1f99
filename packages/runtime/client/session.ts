import {
  closedError,
  describePlace,
  ensure,
  hasFailedToMigrate,
  knownNodes,
  meets,
  type Place,
  nodeCount,
  provide,
  type RunState,
  runWatcher,
  Services,
  storage,
  storageKey,
  TroupeError,
  withoutContext,
  type Workflow,
} from "#core";
import { SerialQueue } from "#io";
import { canMigrate } from "../cluster/code.ts";
import { Feed } from "../cluster/feed.ts";
import { Links } from "../cluster/links.ts";
import { decodeNodeInfo, type NodeInfo } from "../cluster/peers.ts";
import { Domains } from "../domains/domains.ts";
import type { Environment, RuntimeOptions } from "../environment.ts";
import { trials, trialsOf } from "../experiments/trials.ts";
import { Fleet } from "../fleet/fleet.ts";
import { randomId } from "../ids.ts";
import { Node } from "../node.ts";
import { Recipes } from "../store/recipes.ts";
import { readRestoreMarker, restoreUnfinished } from "../store/restore-marker.ts";
import { RunStore } from "../store/run-store.ts";
import { storageOn } from "../store/storage.ts";
import { Callers } from "./callers.ts";
import { graphChanged } from "./graph-changed.ts";
import { HistoryPages } from "./history-pages.ts";
import { runWatcherOf } from "./run-watcher.ts";
import { Steering } from "./steering.ts";

/** One process's connection to a back end, with the node that it becomes when it first takes work. */
export class Session {
  readonly env: Environment;
  readonly links: Links;
  readonly callers: Callers;
  readonly steering = new Steering(this);
  /** By run, so that no signal overtakes a delivery that has to start the run first. */
  readonly historyPages: HistoryPages;
  readonly signals = new SerialQueue();
  detachedStarts = 0;
  /** Set while the store holds only a part of a backup. All that can be done with it then is to restore that. */
  isPartlyRestored = false;
  readonly #visits = new Map<string, Promise<Session>>();
  #node: Node | undefined;
  #closing: Promise<void> | undefined;

  constructor(private readonly options: RuntimeOptions) {
    const id = randomId();
    const { backend, logger, name, provisions = [], compile } = options;
    const services = new Services(
      [
        provide(storage, storageOn(backend, name)),
        provide(nodeCount, async () => (await backend.presence.list()).length),
        provide(knownNodes, () => fleet.refresh()),
        provide(runWatcher, runWatcherOf(this)),
        provide(trials, trialsOf(this)),
        ...provisions,
      ],
      logger,
    );
    const store = new RunStore(backend);
    const fleet: Fleet = new Fleet(backend, services.get(storage));
    this.env = {
      ...options,
      id,
      startedAt: Date.now(),
      traits: { name, labels: options.labels ?? {}, devices: options.devices ?? [] },
      store,
      index: store.index,
      feed: new Feed(id, backend, logger),
      services,
      recipes: new Recipes(backend, compile && ((recipe) => compile(recipe, services))),
      fleet,
      domains:
        backend.border && new Domains(backend, backend.border, fleet, services.get(storage), logger, options.outbox),
    };
    this.links = new Links(this.env);
    this.callers = new Callers(this);
    this.historyPages = new HistoryPages(backend, this.env.store);
  }

  /** Absent in a mere client. */
  get node(): Node | undefined {
    return this.#node;
  }

  get closed(): boolean {
    return this.#closing !== undefined;
  }

  checkOpen(): void {
    if (this.#closing) throw closedError();
    if (this.isPartlyRestored) throw restoreUnfinished();
  }

  async noticeUnfinishedRestore(): Promise<void> {
    this.isPartlyRestored = (await readRestoreMarker(this.env.backend)).unfinished !== null;
  }

  ensureNode(): Node {
    this.checkOpen();
    this.#node ??= withoutContext(() => new Node(this.env, this.links, this));
    this.#node.keepAlive();
    return this.#node;
  }

  async take(workflow: Workflow, only?: string): Promise<void> {
    await this.ensureNode().registry.take(workflow, only);
  }

  /** A client of the domain where the place is, which is this session unless that is known to be another. */
  async visit(place: Place | undefined, whose: string): Promise<Session> {
    return this.inDomain(await this.farDomainOf(place, whose));
  }

  /** Gives nothing if the place is in this domain. */
  async farDomainOf(place: Place | undefined, whose: string): Promise<string | undefined> {
    const { domains } = this.env;
    if (!place || !domains) return undefined;
    const isHere = meets(this.env.traits, place);
    const domain = isHere ? domains.own : await domains.routes.discover(place);
    if (domain === domains.own || (domain === undefined && !domains.sends)) return undefined;
    if (domain === undefined) {
      const problem = `${whose} needs ${describePlace(place)}, and none has been seen from here. Start it, with its link up.`;
      throw new TroupeError("HOME_UNKNOWN", problem);
    }
    return domain;
  }

  /** A client of that domain, or else of this session's own. */
  async inDomain(domain: string | undefined): Promise<Session> {
    const { domains } = this.env;
    if (!domains || domain === undefined || domain === domains.own) return this;
    const open = async () =>
      new Session({ ...this.options, provisions: [], backend: await domains.border.visit(domain) });
    return ensure(this.#visits, domain, open).catch((error: unknown) => {
      this.#visits.delete(domain);
      throw error;
    });
  }

  /** Whether the workflow is the run's graph, or can try to migrate the run. */
  fits({ name, signature, shape, migrate }: Workflow, state: RunState): boolean {
    if (signature === state.signature) return true;
    const namesake = name === state.shape.name && shape.keyed === state.shape.keyed;
    const newer = canMigrate({ version: shape.version, migrates: migrate }, state.shape);
    return namesake && newer && !hasFailedToMigrate(state, signature, this.env.startedAt);
  }

  /** Embedded, nobody else need be there, so a process takes a run that it waits for or steers if it has the code. */
  async adopt(state: RunState, like = storageKey(state.id)): Promise<void> {
    if (state.residentOn !== undefined) return;
    const registry = this.#node?.registry;
    const workflow = registry?.codeFor(like, state.signature) ?? registry?.all().find((each) => this.fits(each, state));
    if (workflow && !state.ending && !state.shape.keyed && !this.env.backend.distributed)
      await this.take(workflow, storageKey(state.id));
  }

  /** The same, but a process that lacks the code makes it from the source that the run carries, if any. */
  async adoptFromSource(state: RunState): Promise<void> {
    const { backend, recipes } = this.env;
    const run = storageKey(state.id);
    const hasCode = this.#node?.registry.codeFor(run, state.signature);
    if (hasCode || !state.shape.recipe || state.ending || backend.distributed) return this.adopt(state);
    await this.take(await recipes.make(state.signature), run);
  }

  /** Refuses a run for which this process has only a changed graph, unless another node has the right one. */
  async checkGraph(state: RunState): Promise<void> {
    const known = this.#node?.registry.all() ?? [];
    if (state.ending || known.some((each) => this.fits(each, state))) return;
    const changed = known.find(({ name, shape }) => name === state.shape.name && shape.keyed === state.shape.keyed);
    if (!changed) return;
    const hosts = (node: NodeInfo) => node.workflows.some(({ signature }) => signature === state.signature);
    if (!(await this.nodes()).some(hosts)) throw graphChanged(state, changed);
  }

  async nodes(): Promise<NodeInfo[]> {
    return (await this.env.backend.presence.list()).map(decodeNodeInfo);
  }

  close(graceMs: number): Promise<void> {
    return (this.#closing ??= (async () => {
      await withoutContext(() => this.#node?.leave(graceMs));
      this.env.feed.failAll(closedError());
      this.steering.close();
      for (const visit of this.#visits.values()) void visit.then((far) => far.close(0)).catch(() => undefined);
      this.historyPages.close();
      await this.env.services.close();
      await this.env.backend.close();
    })());
  }

  /** Ends as a killed process would. */
  kill(): void {
    this.#closing ??= Promise.resolve();
    this.#node?.stop();
    this.env.feed.failAll(closedError());
  }
}
