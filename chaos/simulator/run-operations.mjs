// The operations on one run. Each is named for the method that it draws, and `on` says which runs it can have.
// `needsHistory` allows RUN_PRUNED where the model allows that history to be gone.
import { hasEnded } from "./model.mjs";
import { paddingOf } from "./witness.mjs";
import { LAST_NOTE } from "./workflows.mjs";
import { drawMessageSize, drawSize } from "./workloads.mjs";

const anyRun = () => true;
/** For an operation that finds a run ended, and expects it to stay so. */
const staysEnded = ({ workload }) => !workload.isRetried;

/** Gives the error's code, if it is one of these. */
export const refusal = (promise, ...codes) =>
  promise.then(
    () => undefined,
    (error) => (codes.includes(error.code) ? error.code : Promise.reject(error)),
  );

export async function look({ model, run, handle }, method = "status") {
  const before = { ending: run.ending, isRemoved: run.isRemoved };
  const result = await handle[method]();
  model.checkResult(run, result, before);
  return result;
}

async function expectEnded(context, why) {
  const result = await look(context);
  if (!hasEnded(result)) context.violate("wrong-status", `${why}, but it is ${result.status}`);
}

/** Unless the opposite request may have come in between, the run must show this one at once. */
export async function steer(context, request, opposite, isShown) {
  const { run, handle } = context;
  const [opposed, wasClear] = [run.asked[opposite], !run.open[opposite]];
  run.asked[request]++;
  run.open[request]++;
  await handle[request]();
  run.open[request]--;
  if (!isShown) return;
  const result = await look(context);
  if (!wasClear || opposed !== run.asked[opposite] || hasEnded(result) || isShown(result)) return result.status;
  context.violate("wrong-status", `it is ${result.status} afterwards`);
}

/** Draws a new signal, or one that has an id and was sent before. `send` is given its value and options. */
export async function signal({ simulation, random, run, say, violate }, send, { isLast, sender } = {}) {
  if (isLast) {
    run.lastNoteAt ??= simulation.moment();
    say("gives the last note");
    return refusal(send({ tag: LAST_NOTE }, {}), "RUN_ENDED");
  }
  const repeat = random.chance(0.25) && random.pick(run.signals.all.filter(({ hasId }) => hasId));
  const sent = run.signals.attempt(repeat?.tag ?? simulation.newName("note"), { sender, hasId: random.chance(0.7) });
  const { tag, hasId, attempts } = sent;
  say(`${attempts > 1 ? "repeats" : "gives"} ${tag}`);
  const value = { tag, padding: paddingOf(drawMessageSize(random, run.signals)) };
  if (await refusal(send(value, hasId ? { id: tag } : {}), "RUN_ENDED")) {
    if (!run.parent && !run.lastNoteAt && !run.asked.cancel) violate("wrong-status", "it refuses signals too soon");
    return "RUN_ENDED";
  }
  run.signals.arrived(tag).wentThrough ||= attempts === 1;
}

/** Several calls by one sender, which awaits each or none. */
export async function burst({ simulation, random, run }, call) {
  const flood = run?.workload.takesLong ? undefined : simulation.takeFlood();
  const isAwaited = !flood && random.chance(0.4);
  const calls = [];
  for (let left = flood ?? random.pick([1, 1, 2, 4]); left > 0; left--) {
    calls.push(call(calls.length));
    if (isAwaited) await calls.at(-1);
  }
  const failure = (await Promise.allSettled(calls)).find(({ reason }) => reason);
  if (failure) throw failure.reason;
}

export async function answer({ simulation, random, run, handle, violate }, question) {
  const given = { question, tag: simulation.newName("answer") };
  run.answers.push(given);
  const value = { tag: given.tag, padding: paddingOf(drawSize(random)) };
  const refused = await refusal(handle.answer(question, value), "ALREADY_ANSWERED", "UNKNOWN_QUESTION");
  given[refused ? "isRefused" : "isAccepted"] = true;
  const accepted = run.answers.filter((each) => each.question === question && each.isAccepted);
  if (accepted.length > 1) violate("applied-twice", `${question} has accepted two answers`);
  return `${question} ${given.tag} ${refused ?? ""}`;
}

async function fork({ simulation, random, model, troupe, run, handle, say, violate }) {
  // Like a person, it may choose from a history that it read a while ago.
  if (run.events.size === 0 || random.chance(0.6)) model.checkHistory(run, await handle.history());
  const at = random.pickRecent([...run.events.keys()].sort((a, b) => a - b)) ?? 1;
  const tag = simulation.newName("fork");
  const options = {
    at,
    source: tag,
    actors: random.chance(0.8) && !run.workload.tagsEarly,
    ...(random.chance(0.7) && { id: tag }),
  };
  const forked = model.add({ id: options.id, tag, parent: run, sparesActors: !options.actors });
  say(`makes ${tag} at ${at}`);
  const { id } = await handle.fork(options).catch((error) => {
    forked.wasRefused = error.code === "RUN_PRUNED";
    throw error;
  });
  model.identify(Object.assign(forked, { exists: true }), id);
  // A fork that was made must be readable, so nothing excuses its loss here.
  const made = await look({ model, run: forked, handle: troupe.run(id) }).catch((error) => {
    if (error.code !== "RUN_PRUNED") throw error;
    violate("unexpected-error", `${tag} was made, and cannot be read`);
  });
  const first = made?.fork?.at;
  if (first > Math.max(at, 2)) violate("history-changed", `${tag} begins at ${first}`);
  for (const [seq, event] of run.events) if (seq < first) forked.events.set(seq, event);
  return id;
}

export const RUN_OPERATIONS = {
  "run.status": { weight: 3, on: anyRun, perform: async (context) => (await look(context)).status },
  "run.result": {
    weight: 2,
    on: anyRun,
    async perform(context) {
      if (!hasEnded(await look(context, "result"))) context.violate("wrong-status", "it has not ended");
    },
  },
  "run.settled": {
    weight: 1,
    on: anyRun,
    async perform(context) {
      if ((await look(context, "settled")).status === "running") context.violate("wrong-status", "it is running");
    },
  },
  "run.output": {
    weight: 1,
    on: ({ workload }) => !workload.causes && !workload.callsActors,
    needsHistory: true,
    async perform(context) {
      const { model, run, handle } = context;
      const checking = handle.output().then((output) => model.checkOutput(run, output));
      if (await refusal(checking, "CANCELLED")) await expectEnded(context, "It was cancelled");
    },
  },
  "run.history": {
    weight: 2,
    on: anyRun,
    perform: async ({ model, run, handle }) => model.checkHistory(run, await handle.history()),
  },
  "run.retry": {
    weight: 8,
    on: ({ workload }) => workload.isRetried,
    needsHistory: true,
    async perform({ random, handle }) {
      if (random.chance(0.7)) await handle.result();
      return refusal(handle.retry(), "NOT_FAILED");
    },
  },
  "run.events": {
    weight: 1,
    on: staysEnded,
    async perform(context) {
      const events = [];
      for await (const event of context.handle.events()) events.push(event);
      context.model.checkHistory(context.run, events);
      await expectEnded(context, "Its events have ended");
    },
  },
  "run.state": {
    weight: 1,
    on: ({ workload }) => workload.trimsItself,
    async perform({ run, handle, violate }) {
      const least = run.ticks ?? 0;
      const { ticks = least } = (await handle.state()) ?? {};
      if (ticks < least) violate("forked-state", `its count went from ${least} to ${ticks}`);
      run.ticks = Math.max(run.ticks ?? 0, ticks);
    },
  },
  "run.inspect": {
    weight: 1,
    on: ({ events }) => events.size > 0,
    needsHistory: true,
    async perform({ random, run, handle, violate }) {
      const seq = random.pick([...run.events.keys()]);
      if ((await handle.inspect(seq)).seq !== seq) violate("history-changed", `it does not show ${seq}`);
    },
  },
  "run.graph": {
    weight: 0.5,
    on: anyRun,
    async perform({ run, handle, violate }) {
      if ((await handle.graph()).name !== run.workload.name) violate("unexplained", "it has another graph");
    },
  },
  "run.source": {
    weight: 0.5,
    on: anyRun,
    async perform({ model, run, handle, violate }) {
      const source = await handle.source();
      const mayLackIt = model.mayBePruned(run) || model.lineageOf(run).some(({ mayLackSource }) => mayLackSource);
      if (source !== run.tag && !(source === undefined && mayLackIt)) violate("value-changed", `it is ${source}`);
    },
  },
  "run.signal": {
    weight: 7,
    on: ({ workload }) => workload.takesSignals,
    perform(context) {
      const { random, member, handle } = context;
      const send = (value, options) => handle.signal("note", value, options);
      if (random.chance(0.1)) return signal(context, send, { isLast: true });
      return burst(context, () => signal(context, send, { sender: member }));
    },
  },
  "run.answer": {
    weight: 6,
    on: ({ workload }) => workload.asks,
    perform: (context) => answer(context, context.random.pick(["q1", "q1", "q2"])),
  },
  "run.pause": {
    weight: 2,
    on: staysEnded,
    perform: (context) => steer(context, "pause", "resume", ({ status }) => status === "paused"),
  },
  "run.resume": {
    weight: 3,
    on: ({ asked }) => asked.pause > 0,
    perform: (context) => steer(context, "resume", "pause", ({ status, error }) => status !== "paused" || error),
  },
  "run.cancel": { weight: 1, on: staysEnded, perform: (context) => steer(context, "cancel", undefined, () => false) },
  "run.interrupt": {
    weight: 1,
    on: ({ workload }) => workload.asksThroughActor,
    async perform({ model, troupe, code, run }) {
      model.interrupted.add(run.input.desk);
      return refusal(troupe.actor(code.reviewer, run.input.desk).interrupt(), "UNKNOWN_RUN");
    },
  },
  "run.fork": {
    weight: 6,
    when: (simulation) => simulation.named("fork") < simulation.mostForks,
    on: anyRun,
    needsHistory: true,
    perform: fork,
  },
  "run.export": {
    weight: 1.5,
    on: ({ workload }) => !workload.tagsEarly,
    needsHistory: true,
    async perform({ simulation, cluster, run, handle }) {
      const events = new Map(run.events);
      const keeping = handle.export().then((bytes) => simulation.exports.push({ cluster, run, events, bytes }));
      // A run that is in a call to a keyed actor cannot be exported.
      return refusal(keeping, run.workload.callsActors && "INVALID_ARGUMENT");
    },
  },
};
