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

  /** On a cluster the ticket is queued first, and may go to another process. */
  #beginInTwoWrites(link, journal, commands) {
    return async (record, ticket) => {
      if (this.simulation.random.chance(0.2)) return commands.post(ticket).then(() => "missed");
      const delivery = await this.#beginWithTicket(link, ticket);
      const position = await journal.append(ticket.run, 0, record).catch((error) => {
        delivery.retry(0);
        throw error;
      });
      return position === undefined ? void delivery.ack() : { position, delivery };
    };
  }

  /** If the answer is lost, nobody holds the ticket. */
  async #beginWithTicket(link, ticket) {
    return (await link.request(() => this.queue.deliverTo(link, ticket))).take();
  }

  #beginFor(link) {
    return (record, ticket) =>
      link.request(() => {
        const position = this.store.append(ticket.run, 0, record, link.process);
        return position && { position, delivery: this.queue.deliverTo(link, ticket).take() };
      });
  }

  /** The process has gone without a word. Only an embedded store can tell at once. */
  lose(link) {
    if (!this.distributed) this.queue.release(link);
  }

  /** A `Backend` for one process. */
  connect(link) {
    const { distributed } = this;
    const [ports, commands] = [this.store.portsFor(link, distributed), this.queue.portFor(link)];
    return {
      distributed,
      leaseMs: LEASE_MS,
      pollMs: distributed ? 1000 : 100,
      clock: this.simulation.kernel.systemClock,
      ...ports,
      commands,
      sweep: this.store.sweepFor(link, this.queue),
      snapshot: () => snapshotOf(this, link),
      presence: this.#presenceFor(link),
      bus: this.#busFor(link),
      begin: distributed ? this.#beginInTwoWrites(link, ports.journal, commands) : this.#beginFor(link),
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
