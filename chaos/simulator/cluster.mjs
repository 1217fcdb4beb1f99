// One store, the processes that use it, and the model of what it should hold.
import { LABELS } from "./board-workflows.mjs";
import { Link } from "./link.mjs";
import { Model } from "./model.mjs";
import { Process } from "./scheduler.mjs";
import { Server } from "./server.mjs";
import { Witness } from "./witness.mjs";

/** A process that has opened Troupe. */
class Member extends Process {
  isHosting = false;
  closing = false;
  /** Whether a fault may have failed one of its requests. */
  hadOutage = false;
  /** The operations that it has begun and not finished. */
  pending = new Set();

  constructor(cluster, name, isNode) {
    super(cluster.simulation.scheduler, name);
    Object.assign(this, { cluster, isNode });
    this.code = cluster.simulation.code;
    this.link = new Link(cluster.simulation, this);
  }

  get isUp() {
    return !this.dead && !this.closing;
  }

  exit() {
    this.dead = true;
    this.link.update();
    this.pending.clear();
    this.cluster.server.lose(this.link);
  }
}

export class Cluster {
  members = [];

  constructor(simulation, name, distributed) {
    Object.assign(this, { simulation, name, distributed });
    this.server = new Server(simulation, distributed, (run, bytes, process) => this.#noteAppend(run, bytes, process));
    this.witness = new Witness(simulation, name);
    this.model = new Model(simulation, this.witness);
    simulation.note(`${name} is ${distributed ? "a cluster" : "an embedded store"}`);
  }

  get up() {
    return this.members.filter(({ isUp }) => isUp);
  }

  #noteAppend(run, bytes, process) {
    const { simulation } = this;
    if (!simulation.showsJournals) return;
    const { n, entries } = simulation.kernel.decodeRecord(bytes, "A record", "entries");
    const describe = ({ type, task, actions = [], id, key = id }) =>
      [type, task, key, ...actions.map((action) => action.key ?? action.type)].filter(Boolean).join(" ");
    simulation.detail(`  ${process.name} appends to ${run} after ${n}: ${entries.map(describe).join("; ")}`);
  }

  /** A kernel that keeps its promises has no error to log. */
  #loggerFor({ name }) {
    const { simulation } = this;
    const textOf = (parts) => `${name} logs: ${parts.map((part) => part.err?.message ?? part.run ?? part).join(" ")}`;
    const logger = {
      debug() {},
      info() {},
      warn: (...parts) => simulation.note(textOf(parts)),
      error: (...parts) => simulation.violate("logged-error", textOf(parts)),
      child: () => logger,
    };
    return logger;
  }

  /** Starts a process with the newest code. A node hosts all of it, and exits if it cannot. */
  join(role) {
    const { simulation } = this;
    const { kernel, random } = simulation;
    const member = new Member(this, simulation.newName(`${this.name}-${role}`), role === "node");
    this.members.push(member);
    const logger = this.#loggerFor(member);
    member.spawn(async () => {
      const session = new kernel.Session({
        backend: this.server.connect(member.link),
        name: member.name,
        labels: LABELS,
        slots: random.pick([2, 8, 1024]),
        window: random.pick([1, 1, undefined]),
        lingerMs: random.pick([0, 30, 250, 250]),
        interceptors: [],
        runOnThread: kernel.runInline,
        logger: () => logger,
      });
      member.session = session;
      member.troupe = new kernel.Troupe(session);
      simulation.note(`${member.name} opens, with version ${member.code.version}`);
      if (!member.isNode) return;
      const { ledger, workflows, erasable } = member.code;
      const forErasing = simulation.operations.some(({ erases }) => erases) ? Object.values(erasable) : [];
      try {
        await member.troupe.host(ledger, ...forErasing, ...simulation.workloads.map(({ name }) => workflows[name]));
        member.isHosting = true;
      } catch (error) {
        if (member.closing) return;
        if (error.code !== "STORE_UNAVAILABLE") throw error;
        simulation.note(`${member.name} cannot join, and exits`);
        member.exit();
      }
    });
    return member;
  }
}
