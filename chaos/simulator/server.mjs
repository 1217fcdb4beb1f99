// The simulated back end: a NATS cluster if it is `distributed`, and otherwise an embedded store that processes share.
import { LEASE_MS, Queue } from "./queue.mjs";
import { snapshotOf } from "./snapshot.mjs";
import { Store } from "./store.mjs";

export class Server {
  #subscribers = new Map();
  #present = new Map();

  constructor(simulation, distributed, onAppend) {
    this.simulation = simulation;
    this.distributed = distributed;
    this.store = new Store(simulation.kernel, onAppend);
    this.queue = new Queue(simulation, distributed);
  }

  #busFor(link) {
    const { random } = this.simulation;
    const fanOut = (subject, bytes) => {
      for (const subscriber of this.#subscribers.get(subject) ?? []) {
        if (!this.distributed && subscriber.link !== link) continue;
        const receive = () => subscriber.listens && subscriber.receive(bytes);
        subscriber.link.deliver(receive);
        if (random.chance(subscriber.link.odds.repeated)) subscriber.link.deliver(receive);
      }
    };
    return {
      publish: (subject, bytes) => link.send(() => fanOut(subject, bytes)),
      subscribe: (subject, receive) => {
        const subscriber = { link, receive, listens: true };
        const subscribers = this.#subscribers.get(subject) ?? new Set();
        this.#subscribers.set(subject, subscribers.add(subscriber));
        return () => {
          subscriber.listens = false;
          subscribers.delete(subscriber);
        };
      },
    };
  }

  #presenceFor(link) {
    const present = this.#present;
    const isListed = ({ process, heardAt }) =>
      this.distributed ? this.simulation.scheduler.now - heardAt <= LEASE_MS : !process.dead;
    return {
      announce(_, describe) {
        const bytes = describe();
        return link.request(() => void present.set(link, bytes), true);
      },
      list: () => link.request(() => [...present].flatMap(([other, bytes]) => (isListed(other) ? [bytes] : []))),
    };
  }

  #beginFor(link) {
    return (record, ticket) =>
      link.request(() => {
        const position = this.store.append(ticket.run, 0, record, link.process);
        return position && { position, delivery: this.queue.begin(ticket, link) };
      });
  }

  /** The process has gone without a word. Only an embedded store can tell at once. */
  lose(link) {
    if (!this.distributed) this.queue.release(link);
  }

  /** A `Backend` for one process. */
  connect(link) {
    const { distributed } = this;
    return {
      distributed,
      leaseMs: LEASE_MS,
      pollMs: distributed ? 1000 : 100,
      clock: this.simulation.kernel.systemClock,
      ...this.store.portsFor(link, distributed),
      commands: this.queue.portFor(link),
      sweep: this.store.sweepFor(link, this.queue),
      snapshot: () => snapshotOf(this, link),
      presence: this.#presenceFor(link),
      bus: this.#busFor(link),
      ...(!distributed && { begin: this.#beginFor(link) }),
      close: async () => {
        link.send(() => {
          this.#present.delete(link);
          this.queue.release(link);
        });
        link.closed = true;
      },
    };
  }
}
