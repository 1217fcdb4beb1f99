// The operations on a whole store. Each is named for the method that it draws. `when` says whether it can be drawn,
// and `where` chooses its store.
import { DAY_MS, hasEnded } from "./model.mjs";
import { burst, refusal, signal } from "./run-operations.mjs";
import { sleep } from "./scheduler.mjs";
import { paddingOf } from "./witness.mjs";
import { ACCOUNTS, drawMessageSize } from "./workloads.mjs";

const isOriginal = (run) => !run.parent && run.id === run.tag;

function addRun({ simulation, random, model, say }, workload, hasId) {
  const tag = simulation.newName("run");
  say(`makes ${tag} (${workload.name})`);
  return model.add({ id: hasId ? tag : undefined, tag, workload, input: { tag, ...workload.input(random) } });
}

/** Starting an id again says so if its run was cancelled or pruned. */
function refusalsOfRestart({ model, simulation }, run) {
  return [
    run.asked.cancel > 0 && "CANCELLED",
    model.mayBePruned(run) && "RUN_PRUNED",
    run.workload.hasVersions && simulation.code.version > 1 && "GRAPH_CHANGED",
  ];
}

async function start(context, run) {
  const { model, troupe, code, random } = context;
  const rank = { tenant: random.pick([undefined, undefined, "ann", "bob"]), priority: random.pick([undefined, 0, 1]) };
  const options = { source: run.tag, tags: { start: run.tag }, ...rank, ...(run.id && { id: run.id }) };
  try {
    const { id } = await troupe.start(code.workflows[run.workload.name], run.input, options);
    model.identify(Object.assign(run, { exists: true }), id);
    return id;
  } catch (error) {
    if (!refusalsOfRestart(context, run).includes(error.code)) throw error;
    return error.code;
  }
}

/** Draws a new message, or one that has an id and was sent before, by any process. */
async function toLedger({ simulation, random, model, member, troupe, code, say, violate }, method, account) {
  const ledger = model.ledger(account);
  const repeat = random.chance(0.25) && random.pick(ledger.all.filter(({ hasId }) => hasId));
  const fields = { sender: member, hasId: random.chance(0.6), isRefused: random.chance(0.1) };
  const sent = ledger.attempt(repeat?.tag ?? simulation.newName("message"), fields);
  const { tag, hasId, isRefused, attempts } = sent;
  const size = simulation.hasBulkyMessages ? random.pick(["bulky", "bulky", "large"]) : drawMessageSize(random, ledger);
  const message = {
    account,
    tag,
    isRefused,
    isSlow: random.chance(0.15),
    echoes: random.chance(0.5),
    padding: paddingOf(size),
  };
  say(`${attempts > 1 ? "repeats" : "gives"} ${tag} to ${account}`);
  try {
    const reply = await troupe[method](code.ledger, message, hasId ? { id: tag } : {});
    if (method === "call" && (isRefused || reply.tag !== tag))
      violate("wrong-output", `${tag} got a reply for ${reply.tag}`);
    else if (method === "call") ledger.handled(reply);
  } catch (error) {
    if (!isRefused || error.message !== `${tag} is refused`) throw error;
  }
  sent.isOwed = true;
  sent.wentThrough ||= attempts === 1;
}

const burstOf = (method) => (context) => {
  const { random } = context;
  const account = random.pick(ACCOUNTS);
  return burst(context, (index) => toLedger(context, index > 0 ? random.pick(["call", "send"]) : method, account));
};

export const tagsIn = (state) => state?.entries ?? state?.tags ?? [];

async function prune({ simulation, random, model, troupe, say, violate }) {
  const options = {
    ...(random.chance(0.8) && { olderThanMs: random.pick([0, 0, 0, 1000, DAY_MS]) }),
    ...(random.chance(0.2) && { workflow: random.pick([...simulation.workloads, { name: "ledger" }]).name }),
    ...(random.chance(0.3) && { status: random.pick(["done", "cancelled", ["waiting", "running", "paused"]]) }),
    ...(random.chance(0.1) && { dryRun: true }),
  };
  say(JSON.stringify(options));
  const asked = { options };
  if (!options.dryRun) model.prunes.push(asked);
  const report = await troupe.prune(options).finally(() => (asked.endedAt = simulation.scheduler.date));
  for (const id of options.dryRun ? [] : [...report.removed, ...report.trimmed]) {
    const run = model.runs.get(id);
    if (!run || run.wasRefused) continue;
    if (!model.mayBePruned(run))
      violate("pruned-unasked", `it took ${model.describe(run)}, with ${JSON.stringify(options)}`);
    run.isRemoved ||= report.removed.includes(id);
  }
  return `removed [${report.removed}], trimmed [${report.trimmed}], kept [${report.kept.map(({ id }) => id)}]`;
}

async function permit({ simulation, random, model, troupe, violate }) {
  const { scheduler } = simulation;
  const [capacity, ttlMs] = [2, random.pick([300, 2000])];
  // It lasts from a moment inside the call, so it is sure to last this long from the call's start.
  const held = { until: scheduler.date + ttlMs };
  const taken = await troupe.permit("door", { capacity, ttlMs });
  if (!taken) return "full";
  model.permits.push(held);
  const holders = model.permits.filter(({ until }) => until > scheduler.date).length;
  if (holders > capacity && simulation.largestSkewMs === 0) violate("limit-passed", `${holders} hold it`);
  await sleep(random.between(1, ttlMs));
  const until = scheduler.date + ttlMs;
  if (random.chance(0.5) && (await taken.renew())) held.until = until;
  if (random.chance(0.3)) return "left to lapse";
  held.until = 0;
  await taken.release();
}

export const TROUPE_OPERATIONS = {
  "troupe.start": {
    weight: 10,
    isAlwaysDrawn: true,
    when: (simulation) => simulation.named("run") < simulation.mostStarts,
    perform(context) {
      const { simulation, random } = context;
      return start(context, addRun(context, random.pick(simulation.workloads), random.chance(0.7)));
    },
  },
  "troupe.start again": { weight: 2, on: isOriginal, perform: (context) => start(context, context.run) },
  "troupe.start with another input": {
    weight: 0.5,
    on: (run) => isOriginal(run) && run.exists,
    async perform(context) {
      const { model, troupe, code, run, violate } = context;
      const starting = troupe.start(code.workflows[run.workload.name], "another", { id: run.id });
      const refused = await starting.then(
        () => undefined,
        (error) => error,
      );
      if (!refused && !model.mayBePruned(run)) violate("unexplained", "it was not refused");
      if (refused && !["ID_CONFLICT", ...refusalsOfRestart(context, run)].includes(refused.code)) throw refused;
    },
  },
  "troupe.deliver": {
    weight: 4,
    when: ({ workloads }) => workloads.some(({ takesSignals }) => takesSignals),
    async perform(context) {
      const { simulation, random, model, troupe, code } = context;
      const takesSignals = ({ workload }) => workload.takesSignals;
      const known =
        random.chance(0.85) && random.pick([...model.runs.values()].filter(isOriginal).filter(takesSignals));
      const run = known || addRun(context, random.pick(simulation.workloads.filter((each) => each.takesSignals)), true);
      run.mayLackSource = true;
      const deliver = async (value, options) => {
        await troupe.deliver(code.workflows[run.workload.name], {
          run: run.id,
          input: run.input,
          signal: "note",
          value,
          ...options,
        });
        run.exists = true;
      };
      return signal({ ...context, run }, deliver).catch((error) => {
        if (!refusalsOfRestart(context, run).includes(error.code)) throw error;
      });
    },
  },
  "troupe.call": { weight: 4, perform: burstOf("call") },
  "troupe.send": { weight: 4, perform: burstOf("send") },
  "troupe.actor": {
    weight: 1,
    async perform({ simulation, random, model, troupe, code }) {
      const account = random.pick(ACCOUNTS);
      const [ledger, handle] = [model.ledger(account), troupe.actor(code.ledger, account)];
      const due = ledger.all.filter(({ position }) => position !== undefined);
      const reading = handle.state().then((state) => ledger.check(tagsIn(state), (message) => due.includes(message)));
      if (await refusal(reading, due.length === 0 && "UNKNOWN_RUN")) return "none yet";
      if (random.chance(0.7)) return account;
      await handle.pause();
      await sleep(random.between(1, 1500));
      // The actor may have moved to newer code than this process has, whose node may be gone by now.
      return refusal(handle.resume(), code.version < simulation.code.version && "GRAPH_CHANGED");
    },
  },
  "troupe.runs": {
    weight: 1,
    async perform({ model, troupe, violate }) {
      const before = model.attempted.map((run) => ({ run, ...run }));
      const listed = new Map((await troupe.runs()).map((summary) => [summary.id, summary]));
      for (const { run, id, exists, ending, isRemoved } of before) {
        const summary = listed.get(id);
        if (exists && !summary && !model.mayBePruned(run)) violate("lost-run", `it lacks ${model.describe(run)}`);
        const start = summary?.tags?.start;
        if (
          start &&
          !(await troupe.runs({ tags: { start } })).some((each) => each.id === id) &&
          !model.mayBePruned(run)
        )
          violate("lost-run", `its tag does not find ${model.describe(run)}`);
        if (summary && isRemoved) violate("not-pruned", `it has ${model.describe(run)}`);
        if (summary && ending && !hasEnded(summary)) violate("result-changed", `${id} is ${summary.status} again`);
      }
    },
  },
  "troupe.count": {
    weight: 1,
    async perform({ model, troupe, violate }) {
      const known = model.attempted.filter(({ exists }) => exists);
      const count = await troupe.count();
      const least = known.filter((run) => !model.mayBePruned(run)).length;
      if (count < least) violate("lost-run", `it counts ${count} of at least ${least}`);
      const most = model.attempted.length + model.erasable.length;
      if (count > most) violate("unexplained", `it counts ${count} of at most ${most}`);
    },
  },
  "troupe.prune": { weight: 4, perform: prune },
  "troupe.import": {
    weight: 3,
    when: ({ exports }) => exports.length > 0,
    where: (simulation) => simulation.secondCluster(),
    async perform({ simulation, random, model, troupe, violate }) {
      const { run: parent, events, bytes } = random.pickRecent(simulation.exports);
      const { id, tag, since } = parent;
      const isRepeat = model.runs.has(id);
      const run = model.runs.get(id) ?? model.add({ id, tag, parent, since, events, isImport: true });
      const existed = run.exists;
      // Either of two exports may be the one that is stored.
      if (isRepeat && !existed) run.events.clear();
      run.imports = (run.imports ?? 0) + 1;
      const refused = await refusal(troupe.import(bytes), "ID_CONFLICT");
      if (refused && run.isImport && run.imports === 1) violate("unexplained", `${id} is said to exist`);
      if (!refused && existed) violate("applied-twice", `${id} was imported twice`);
      run.exists ||= !refused;
      return `${id} ${refused ?? ""}`;
    },
  },
  "troupe.permit": { weight: 2, perform: permit },
  "troupe.nodes": {
    weight: 0.5,
    async perform({ cluster, troupe, violate }) {
      const names = (await troupe.nodes()).map(({ name }) => name);
      const stranger = names.find((name) => !cluster.members.some((member) => member.name === name));
      if (stranger) violate("unexplained", `it lists ${stranger}`);
      return names.join(" ");
    },
  },
  "troupe.fleet": {
    weight: 0.5,
    async perform({ cluster, troupe, violate }) {
      const names = (await troupe.fleet()).map(({ name }) => name);
      const stranger = names.find((name) => !cluster.members.some((member) => member.name === name));
      if (stranger) violate("unexplained", `it lists ${stranger}`);
      if (new Set(names).size < names.length) violate("unexplained", `it lists a node twice: ${names.join(" ")}`);
      return names.join(" ");
    },
  },
  "troupe.host": {
    weight: 1,
    perform({ cluster }) {
      if (cluster.up.filter(({ isNode }) => isNode).length < 4) cluster.join("node");
    },
  },
  "troupe.host newer code": {
    weight: 1,
    when: ({ code }) => code.version === 1,
    perform: ({ simulation }) => simulation.upgrade(),
  },
  "troupe.close": {
    weight: 1,
    async perform({ simulation, random, member, troupe }) {
      simulation.disturbed = member.closing = true;
      simulation.replace(member, random.between(0, 2000));
      await troupe.close({ graceMs: random.pick([0, 50, 1000]) });
      member.exit();
    },
  },
};
