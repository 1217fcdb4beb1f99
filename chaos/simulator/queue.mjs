// The simulated queue of commands. On a cluster it behaves as a JetStream work queue: any consumer may get any
// command, one whose holder falls silent is delivered again, and an earlier holder's ack still counts.

export const LEASE_MS = 2500;
/** A silent process goes on being sent commands until its request lapses. */
const PULL_MS = 2000;
const LOOK_AGAIN_MS = 500;

export class Queue {
  #commands = new Set();
  #consumers = new Set();
  #timers = new Map();
  #backlog = new Set();

  constructor({ scheduler, random, kernel }, distributed) {
    Object.assign(this, { scheduler, random, kernel, distributed });
  }

  /** The runs for which it holds a command. */
  get runs() {
    return [...new Set([...this.#commands, ...this.#backlog].map(({ run }) => run))];
  }

  /** The timers, and the commands from the oldest on. Each is the same object for as long as it waits. */
  get contents() {
    return [...this.#timers.values(), ...this.#commands];
  }

  clear() {
    this.#backlog.clear();
    for (const command of this.#commands) this.#remove(command);
    for (const key of this.#timers.keys()) this.#dropTimer(key);
  }

  #add(queued) {
    const command = { ...queued, holders: new Set(), waiting: false, next: undefined };
    this.#commands.add(command);
    return command;
  }

  /** Replaces whatever was to happen next to a command or a timer. */
  #plan(item, ms, work) {
    if (item.next) item.next.run = undefined;
    item.next = work && this.scheduler.after(ms, undefined, work);
  }

  #remove(command) {
    this.#commands.delete(command);
    this.#plan(command);
  }

  #offer(command) {
    if (!this.#commands.has(command)) return;
    const pulls = (link) => !link.process.dead && this.scheduler.now - link.heardAt < PULL_MS;
    const takers = [...this.#consumers].filter(
      ({ queue, link, consumer }) => queue === command.queue && pulls(link) && consumer.wants(command.run),
    );
    command.waiting = takers.length === 0;
    if (command.waiting) return this.#plan(command, LOOK_AGAIN_MS, () => this.#offer(command));
    const { link, consumer } = this.random.pick(takers);
    const delivery = this.#hold(command, link);
    link.deliver(() => consumer.receive(delivery.take()));
    if (this.random.chance(link.odds.repeated))
      this.#plan(command, this.random.between(0, 300), () => this.#offer(command));
  }

  #offerWaiting() {
    for (const command of this.#commands) if (command.waiting) this.#offer(command);
  }

  /** Delivers it again once no holder has been heard for a lease. Embedded, a holder keeps it until it dies. */
  #awaitAck(command, ms) {
    this.#plan(command, ms, () => {
      const heardAt = ({ link }) => (this.distributed || link.process.dead ? link.heardAt : this.scheduler.now);
      const leftMs = Math.max(...[...command.holders].map(heardAt)) + LEASE_MS - this.scheduler.now;
      if (leftMs > 0) this.#awaitAck(command, leftMs);
      else this.#offer(command);
    });
  }

  #hold(command, link) {
    const holder = { link };
    const settle = (work) => void (command.holders.delete(holder) && work && link.send(work));
    const delivery = {
      run: command.run,
      bytes: command.bytes,
      ack: () => settle(() => this.#remove(command)),
      retry: (delayMs) => settle(() => this.#plan(command, delayMs, () => this.#offer(command))),
      abandon: () => settle(),
    };
    if (!this.distributed) command.holders.add(holder);
    this.#awaitAck(command, LEASE_MS);
    // On a cluster the delivery may be lost, and only one that has arrived gets progress acks.
    return { take: () => (command.holders.add(holder), delivery) };
  }

  /** Adds a command that goes to the process that has posted it. */
  deliverTo(link, ticket) {
    return this.#hold(this.#add(ticket), link);
  }

  /** Gives back at once what a process holds. */
  release(link) {
    for (const each of this.#consumers) if (each.link === link) this.#consumers.delete(each);
    for (const command of this.#commands) {
      const held = [...command.holders].filter((holder) => holder.link === link && command.holders.delete(holder));
      if (held.length > 0) this.#plan(command, 0, () => this.#offer(command));
    }
  }

  /** A consumer's new leader knows nothing of what the old one had delivered. */
  redeliverAll() {
    for (const command of this.#commands) this.#plan(command, this.random.between(0, 50), () => this.#offer(command));
  }

  /** Any node looks after a timer, by its own clock. */
  #checkTimer(key, timer) {
    const nodes = [...this.#consumers].filter(({ link }) => link.heardAt === this.scheduler.now);
    const leftMs = nodes.length > 0 ? timer.at - this.random.pick(nodes).link.process.date : LOOK_AGAIN_MS;
    if (leftMs > 0) return this.#plan(timer, leftMs, () => this.#checkTimer(key, timer));
    this.#dropTimer(key);
    this.#offer(this.#add(timer.command));
  }

  #dropTimer(key) {
    if (this.#timers.has(key)) this.#plan(this.#timers.get(key));
    this.#timers.delete(key);
  }

  checkTimers() {
    for (const [key, timer] of this.#timers) this.#checkTimer(key, timer);
  }

  commandsOf(run) {
    return [...this.#commands].filter((command) => command.run === run);
  }

  /** Drops these commands, and all of the run's timers. */
  discard(run, commands) {
    for (const command of commands) this.#remove(command);
    for (const entry of this.#backlog) if (entry.run === run) this.#backlog.delete(entry);
    for (const [key, { command }] of this.#timers) if (command.run === run) this.#dropTimer(key);
  }

  #backlogFor(link) {
    const post = (command) => this.#offer(this.#add(command));
    const wants = ({ queue, run }) =>
      [...this.#consumers].some((each) => each.link === link && each.queue === queue && each.consumer.wants(run));
    const atomic = this.kernel.backlogOf(this.#backlog, (work) => link.request(work), post, wants);
    if (!this.distributed) return atomic;
    // On a cluster these are three requests, between which a node can die or another can do the same.
    const bringForward = async ({ queue, lane }, count, command) => {
      const isOwn = (each) => each.queue === queue && each.lane === lane;
      const first = await link.request(() => [...this.#backlog].filter(isOwn).slice(0, count));
      await Promise.all(first.map(({ run }) => link.request(() => post({ queue, run, bytes: command() }), true)));
      await link.request(() => first.forEach((each) => this.#backlog.delete(each)));
      return first.length;
    };
    return { ...atomic, bringForward };
  }

  portFor(link) {
    const commands = this.#commands;
    return {
      ...this.#backlogFor(link),
      post: (command) => link.request(() => this.#offer(this.#add(command)), true),
      schedule: (at, command) =>
        link.request(() => {
          const [key, timer] = [`${command.run}.${at}`, { at, command }];
          this.#dropTimer(key);
          this.#timers.set(key, timer);
          this.#checkTimer(key, timer);
        }),
      queues: (family) =>
        link.request(() =>
          [...new Set([...this.#commands, ...this.#backlog].map(({ queue }) => queue))].filter((queue) =>
            queue.startsWith(family),
          ),
        ),
      async *waiting(queue, run) {
        const own = await link.request(() => [...commands].filter((each) => each.queue === queue && each.run === run));
        for (const { bytes } of own) yield bytes;
      },
      consume: async (queue, consumer) => {
        const subscription = { queue, consumer, link };
        await link.request(() => undefined);
        this.#consumers.add(subscription);
        const reconsider = () => link.send(() => this.#offerWaiting());
        reconsider();
        return { reconsider, stop: async () => void this.#consumers.delete(subscription) };
      },
    };
  }
}
