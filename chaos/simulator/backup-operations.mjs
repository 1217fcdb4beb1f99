// Backups, without their file, whose compression needs real threads. Each is restored into a store of its own, and checked there.
import { Link } from "./link.mjs";
import { Server } from "./server.mjs";

/** Each run's state, and the requests that are on their way to each run: in its queue, or in another's outbox. */
async function readAll({ kernel }, { store }, server) {
  const [states, underWay] = [new Map(), new Map()];
  const note = (run, request) =>
    underWay.set(run, [
      ...(underWay.get(run) ?? []),
      ...(request.type === "message" ? kernel.messagesIn(request) : [request]),
    ]);
  for (const run of server.store.contents.journals.keys()) {
    const { state } = await store.load(run);
    if (!state) continue;
    states.set(run, state);
    for (const letter of state.outbox.values()) note(kernel.storageKey(letter.run), letter.request);
  }
  for (const { run, bytes } of server.queue.contents.filter(({ at }) => at === undefined))
    note(run, kernel.decodeRecord(bytes, "A command", "command"));
  return { states, underWay };
}

async function check({ simulation, violate }, env, server) {
  const { kernel } = simulation;
  const { states, underWay } = await readAll(simulation, env, server);
  const isUnderWay = (run, type, id) => underWay.get(run)?.some((each) => each.type === type && each.id === id);

  for (const [run, state] of states) {
    if (state.ending) continue;
    if (state.owner) violate("stuck", `${state.id} is restored with an owner`);
    if (kernel.statusOf(state) === "running" && !server.queue.runs.includes(run))
      violate("stuck", `${state.id} is restored with work, and no command`);
    for (const { actor, message } of kernel.awaitedActors(state)) {
      const key = kernel.storageKey(actor);
      const isPending = states.get(key)?.inbox.pending.has(message);
      if (!isPending && !isUnderWay(key, "message", message) && !isUnderWay(run, "reply", message))
        violate("lost-message", `${state.id} is restored waiting for ${actor}, which will never reply`);
    }
    for (const { type, id, from } of underWay.get(run) ?? []) {
      const { inbox } = (type === "reply" && states.get(kernel.storageKey(from))) || {};
      if (type === "reply" && !inbox?.handled.has(id))
        violate("unexplained", `${from} is restored with a reply that it has yet to make`);
    }
  }
  return `${states.size} runs`;
}

export const BACKUP_OPERATIONS = {
  "troupe.backup": {
    weight: 3,
    async perform({ simulation, member }) {
      const items = [];
      try {
        for await (const item of simulation.kernel.readStore(member.session.env)) items.push(item);
      } catch (error) {
        // A freeze or a wrong clock lets its hold on pruning lapse.
        const mayLapse = simulation.disturbed || simulation.largestSkewMs > 0 || simulation.scheduler.skippedMs > 0;
        if (mayLapse && /pruning went on/.test(error.message)) return "overtaken";
        throw error;
      }
      simulation.backups.push(items);
      return `${items.length} items`;
    },
  },
  "troupe.restore": {
    weight: 3,
    when: ({ backups }) => backups.length > 0,
    async perform(context) {
      const { simulation, random, member } = context;
      const { kernel } = simulation;
      const items = random.pickRecent(simulation.backups);
      const server = new Server(simulation, random.chance(0.5), () => {});
      const backend = server.connect(new Link(simulation, member));
      const { logger } = member.session.env;
      const session = new kernel.Session({ backend, name: member.name, interceptors: [], logger });
      await kernel.fillStore(session, await kernel.surveyOf(items), () => items);
      const result = await check(context, session.env, server);
      // No node serves this store, so its commands would be offered for ever.
      server.queue.clear();
      return result;
    },
  },
};
