// Verifies the promises from the evidence alone. It imports nothing: neither Troupe nor the workloads.

/** A step that starts this long after its result was seen is no race with a lease. */
const LATE_MS = 5000;
const ABSENCES = new Set(["freeze-node", "stall-node", "cut-node"]);
/** Timers round to milliseconds. */
const CLOCK_SLACK_MS = 2;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

const distinct = (items, field) => [...new Set(items.map((item) => item[field]))];
const earliest = (records) => Math.min(...records.map(({ at }) => at));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const partsOf = ({ width }) => Array.from({ length: width }, (_, index) => `part${index}`);

function stepsOf(run) {
  if (run.kind === "fanout") return partsOf(run);
  return run.kind === "transfer" ? ["clear"] : ["before", "after"];
}

/** The records by what they are about, and the one output of each run that is done. */
function index({ records, runs, results }) {
  const ofType = (type) => records.filter((record) => record.type === type);
  const byName = ({ run, name }) => `${run}/${name}`;
  const finished = runs.filter(({ id }) => results[id]?.status === "done" && results[id].outputs.length > 0);
  return {
    effects: groupBy(ofType("effect"), byName),
    sightings: groupBy(ofType("seen"), byName),
    turns: groupBy(ofType("turn"), ({ actor }) => actor),
    done: finished.map((run) => ({ run, output: results[run.id].outputs[0] })),
  };
}

function* checkRuns({ runs, results, listed, listError, crashes }) {
  if (listError) yield ["lost-run", `the runs cannot be listed: ${listError}`];
  for (const { id, kind } of runs) {
    const { status = listed[id] ?? "absent", outputs, error } = results[id] ?? {};
    const reason = error ? `: ${error.code} ${error.message}` : "";
    if (!outputs || status !== "done") yield ["lost-run", `${id} (${kind}) gave no result, and is ${status}${reason}`];
    else if (!listError && listed[id] !== "done")
      yield ["lost-run", `${id} was done, and is now ${listed[id] ?? "absent"}`];
    else if (outputs.length === 0) yield ["lost-run", `${id} has no output`];
    else if (outputs.length > 1) yield ["committed-twice", `${id} has ${outputs.length} outputs`];
  }
  const planned = new Set(runs.map(({ id }) => id));
  for (const id of Object.keys(listed)) if (!planned.has(id)) yield ["unexplained", `nobody started ${id}`];
  for (const crash of crashes) yield ["node-crashed", crash];
}

function* checkResults(evidence, { effects, sightings, done }) {
  for (const [name, seen] of sightings) {
    const values = distinct(seen, "value");
    if (values.length > 1) yield ["result-changed", `${name} was stored as ${values.join(" and as ")}`];
  }
  for (const { run, output } of done) {
    const others = { transfer: ["debit", "credit"], question: ["answer"] }[run.kind] ?? [];
    for (const name of [...stepsOf(run), ...others]) {
      const [seen] = sightings.get(`${run.id}/${name}`) ?? [];
      if (!seen) yield ["unexplained", `no handler saw ${run.id}/${name}`];
      else if (seen.value !== output[name]) yield ["result-changed", `${run.id}/${name} is another in the output`];
    }
    for (const name of stepsOf(run)) {
      const made = effects.get(`${run.id}/${name}`)?.some(({ value }) => value === output[name]);
      if (!made) yield ["unexplained", `no execution of ${run.id}/${name} gave its result`];
    }
    if (run.kind === "question" && output.answer !== run.answer)
      yield ["result-changed", `${run.id} has another answer`];
  }
}

/**
 * The work of a node that was out of touch past its lease may repeat. On its return it may act on an old assignment,
 * or, if it went about when the result was stored, hand one to a sound node before it learns that it was replaced.
 */
function isWorkOfAnAbsentee(faults, { node, at }, storedAt) {
  return faults.some(
    ({ kind, place, from, until }) =>
      ABSENCES.has(kind) &&
      from <= at &&
      at <= until + LATE_MS &&
      (place === node || (from <= storedAt + LATE_MS && until <= at)),
  );
}

function lateRepeats({ effects, sightings }) {
  return [...effects].flatMap(([name, executions]) => {
    const storedAt = earliest(sightings.get(name) ?? []);
    return executions.filter(({ at }) => at > storedAt + LATE_MS).map((effect) => ({ name, effect, storedAt }));
  });
}

function* checkRepeats({ faults }, found) {
  for (const { name, effect, storedAt } of lateRepeats(found)) {
    if (isWorkOfAnAbsentee(faults, effect, storedAt)) continue;
    yield ["step-rerun", `${name} ran on ${effect.node}, ${effect.at - storedAt} ms after it was stored`];
  }

  const owners = new Map();
  for (const [name, executions] of found.effects) {
    const keys = distinct(executions, "key");
    if (keys.length > 1) yield ["key-changed", `${name} ran with the keys ${keys.join(" and ")}`];
    if (owners.has(keys[0])) yield ["key-changed", `${name} has the key of ${owners.get(keys[0])}`];
    owners.set(keys[0], name);
  }
}

function* checkTimers({ runs }, { effects, sightings }) {
  for (const { id, sleepMs } of runs.filter(({ kind }) => kind === "timer")) {
    const sleptMs = earliest(effects.get(`${id}/after`) ?? []) - earliest(sightings.get(`${id}/before`) ?? []);
    if (sleptMs < sleepMs - CLOCK_SLACK_MS) yield ["early-timer", `${id} slept ${sleptMs} of ${sleepMs} ms`];
  }
}

/**
 * A turn is committed if the actor's last state descends from it. Any other was cut short by a fault, and then nothing
 * may have been built on it. `messages` gives each message's amount, and the `head` that its sender was told, if any.
 */
function* checkActor(actor, turns, { opening, last, messages }) {
  const byHead = new Map(turns.map((turn) => [turn.head, turn]));
  const chain = new Map();
  for (let { head, balance } = last; head !== "opening" || balance !== opening;) {
    const turn = byHead.get(head);
    if (!turn || chain.has(head) || turn.balance + turn.amount !== balance) {
      return yield ["unexplained", `no turn of ${actor} left the balance ${balance} at ${head}`];
    }
    chain.set(head, turn);
    ({ from: head, balance } = turn);
  }

  for (const { from, message } of turns) {
    if (from !== "opening" && !chain.has(from))
      yield ["forked-state", `${message} found ${actor} in a state since lost`];
  }
  const committed = groupBy(chain.values(), ({ message }) => message);
  for (const [message, { length, 0: turn }] of committed) {
    if (length > 1) yield ["committed-twice", `${message} changed ${actor} ${length} times`];
    if (messages.get(message)?.amount !== turn.amount) yield ["unexplained", `nobody sent ${actor} that ${message}`];
  }
  for (const [message, { required, head }] of messages) {
    if (required && !committed.has(message)) yield ["lost-message", `${message} never changed ${actor}`];
    else if (head && !chain.has(head)) yield ["forked-state", `${message} was answered from a state since lost`];
  }
}

function* checkTallies(evidence, { turns, done }) {
  for (const { run, output } of done.filter(({ run }) => run.kind === "fanout")) {
    const messages = new Map(partsOf(run).map((name) => [`${run.id}/${name}`, { amount: 1, required: true }]));
    yield* checkActor(run.id, turns.get(run.id) ?? [], { opening: 0, last: output.tally, messages });
  }
}

function* checkAccounts({ runs, accounts, openingBalance: opening }, { turns, sightings }) {
  const bookings = runs
    .filter(({ kind }) => kind === "transfer")
    .flatMap(({ id, from, to, amount }) => [
      { account: from, message: `${id}/debit`, amount: -amount },
      { account: to, message: `${id}/credit`, amount },
    ]);
  const byAccount = groupBy(bookings, ({ account }) => account);
  for (const [name, own] of byAccount) {
    const messages = new Map();
    for (const { message, amount } of own) {
      const head = sightings.get(message)?.[0].value;
      messages.set(message, { amount, head, required: head !== undefined });
    }
    const last = accounts[name] ?? { head: "opening", balance: opening };
    yield* checkActor(name, turns.get(name) ?? [], { opening, last, messages });
    const due = opening + sum(own.map(({ amount }) => amount));
    if (last.balance !== due) yield ["wrong-balance", `${name} holds ${last.balance}, not ${due}`];
  }
  const total = sum([...byAccount.keys()].map((name) => accounts[name]?.balance ?? opening));
  if (total !== opening * byAccount.size)
    yield ["wrong-total", `the total is ${total}, not ${opening * byAccount.size}`];
}

/** Gives the broken promises as `{ rule, detail }`, and counts that show how much there was to check. */
export function check(evidence) {
  const found = index(evidence);
  const violations = [checkRuns, checkResults, checkRepeats, checkTimers, checkTallies, checkAccounts]
    .flatMap((checker) => [...checker(evidence, found)])
    .map(([rule, detail]) => ({ rule, detail }));
  const turns = [...found.turns.values()].flat();
  const messages = distinct(turns, "message").length;
  const counts = {
    done: found.done.length,
    steps: found.effects.size,
    repeatedSteps: sum([...found.effects.values()].map(({ length }) => length - 1)),
    lateSteps: lateRepeats(found).length,
    messages,
    repeatedMessages: turns.length - messages,
    total: sum(Object.values(evidence.accounts).map((state) => state?.balance ?? 0)),
  };
  return { violations, counts };
}
