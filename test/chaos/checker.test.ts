import { expect, test } from "vitest";
import { check } from "../../chaos/checker.mjs";

const step = (run, name, at = 0) => [
  { type: "effect", run, name, key: `key ${run}/${name}`, value: `${run}/${name}`, node: "n0", at },
  { type: "seen", run, name, value: `${run}/${name}`, node: "n0", at },
];
const seen = (run, name, value) => ({ type: "seen", run, name, value, node: "n0", at: 0 });
const turn = (actor, message, amount, from, balance, head) => ({
  type: "turn",
  actor,
  message,
  amount,
  from,
  balance,
  head,
});
const done = (output) => ({ status: "done", outputs: [output] });

/** Two transfers, a fan-out, a timer and a question, with the repeats that a fault may cause. */
const sound = () => ({
  openingBalance: 100,
  runs: [
    { id: "t1", kind: "transfer", from: "a", to: "b", amount: 10 },
    { id: "t2", kind: "transfer", from: "b", to: "a", amount: 3 },
    { id: "f", kind: "fanout", width: 2 },
    { id: "s", kind: "timer", sleepMs: 500 },
    { id: "q", kind: "question", answer: "yes" },
  ],
  results: {
    t1: done({ debit: "a1", clear: "t1/clear", credit: "b1" }),
    t2: done({ debit: "b2", clear: "t2/clear", credit: "a2" }),
    f: done({ part0: "f/part0", part1: "f/part1", tally: { head: "f2", balance: 2 } }),
    s: done({ before: "s/before", after: "s/after" }),
    q: done({ before: "q/before", answer: "yes", after: "q/after" }),
  },
  listed: { t1: "done", t2: "done", f: "done", s: "done", q: "done" },
  accounts: { a: { head: "a2", balance: 93 }, b: { head: "b2", balance: 107 } },
  faults: [{ kind: "freeze-node", place: "n1", from: 0, until: 9000 }],
  crashes: [],
  records: [
    turn("a", "t1/debit", -10, "opening", 100, "cut short"),
    turn("a", "t1/debit", -10, "opening", 100, "a1"),
    turn("b", "t1/credit", 10, "opening", 100, "b1"),
    turn("b", "t2/debit", -3, "b1", 110, "b2"),
    turn("a", "t2/credit", 3, "a1", 90, "a2"),
    turn("f", "f/part1", 1, "opening", 0, "f1"),
    turn("f", "f/part0", 1, "f1", 1, "f2"),
    ...[seen("t1", "debit", "a1"), seen("t1", "credit", "b1"), seen("t2", "debit", "b2"), seen("t2", "credit", "a2")],
    ...[step("t1", "clear"), step("t2", "clear"), step("f", "part0"), step("f", "part1")].flat(),
    ...[step("s", "before"), step("s", "after", 500), step("q", "before"), step("q", "after")].flat(),
    seen("q", "answer", "yes"),
    seen("q", "before", "q/before"),
    repeat({ node: "n1", at: 9001 }),
    repeat({ node: "n2", at: 9001 }),
  ],
});

const repeat = (changes) => ({ ...step("q", "before")[0], value: "never stored", ...changes });
const find = ({ records }, fields) =>
  records.find((record) => Object.entries(fields).every(([name, value]) => record[name] === value));

test("sound evidence passes, and its repeats are counted", () => {
  expect(check(sound())).toEqual({
    violations: [],
    counts: { done: 5, steps: 8, repeatedSteps: 2, lateSteps: 2, messages: 6, repeatedMessages: 1, total: 200 },
  });
});

test.each([
  ["a run that never ended", (e) => delete e.results.s, ["lost-run"]],
  ["a run that failed", (e) => (e.results.s = { status: "failed", outputs: [] }), ["lost-run"]],
  ["a run that the store forgot", (e) => delete e.listed.s, ["lost-run"]],
  ["a store that cannot list its runs", (e) => (e.listError = "STORE_CORRUPT"), ["lost-run"]],
  ["a run without its output", (e) => (e.results.s.outputs = []), ["lost-run"]],
  ["a run that nobody started", (e) => (e.listed.x = "done"), ["unexplained"]],
  ["a second output", (e) => e.results.s.outputs.push({}), ["committed-twice"]],
  ["a node that crashed", (e) => e.crashes.push("n0 exited"), ["node-crashed"]],
  ["a replay that saw another result", (e) => e.records.push(seen("q", "before", "never stored")), ["result-changed"]],
  ["an output with another result", (e) => (e.results.q.outputs[0].before = "never stored"), ["result-changed"]],
  ["another answer than was given", (e) => (e.runs[4].answer = "no"), ["result-changed"]],
  ["a result that no execution gave", (e) => (find(e, { type: "effect", run: "s" }).value = "x"), ["unexplained"]],
  ["a repeat under a new key", (e) => e.records.push(repeat({ key: "new" })), ["key-changed"]],
  ["two steps with one key", (e) => (find(e, { type: "effect", run: "s" }).key = "key f/part0"), ["key-changed"]],
  ["a stored step run again by a sound node", (e) => e.records.push(repeat({ node: "n2", at: 8000 })), ["step-rerun"]],
  ["a stored step run again after a freeze that began much later", (e) => (e.faults[0].from = 6000), ["step-rerun"]],
  [
    "a stored step run again long after a freeze",
    (e) => e.records.push(repeat({ node: "n1", at: 20_000 })),
    ["step-rerun"],
  ],
  ["a timer that fired early", (e) => (e.runs[3].sleepMs = 510), ["early-timer"]],
  [
    "a turn on a state that was not kept",
    (e) => e.records.push(turn("a", "t2/credit", 3, "cut short", 90, "x")),
    ["forked-state"],
  ],
  [
    "a reply from a state that was not kept",
    (e) => (find(e, { run: "t1", name: "debit" }).value = e.results.t1.outputs[0].debit = "cut short"),
    ["forked-state"],
  ],
  [
    "a debit committed twice",
    (e) => {
      e.records.push(turn("a", "t1/debit", -10, "a2", 93, "a3"));
      e.accounts.a = { head: "a3", balance: 83 };
    },
    ["committed-twice", "wrong-balance", "wrong-total"],
  ],
  [
    "a whole transfer committed twice, which keeps the total",
    (e) => {
      e.records.push(turn("a", "t1/debit", -10, "a2", 93, "a3"), turn("b", "t1/credit", 10, "b2", 107, "b3"));
      e.accounts = { a: { head: "a3", balance: 83 }, b: { head: "b3", balance: 117 } };
    },
    ["committed-twice", "wrong-balance"],
  ],
  [
    "a credit that was lost",
    (e) => (e.accounts.a = { head: "a1", balance: 90 }),
    ["lost-message", "wrong-balance", "wrong-total"],
  ],
  ["a balance that no turn left", (e) => (e.accounts.a.balance = 94), ["unexplained", "wrong-balance", "wrong-total"]],
  [
    "a part counted twice in place of another",
    (e) => (find(e, { head: "f2" }).message = "f/part1"),
    ["committed-twice", "lost-message"],
  ],
])("%s is found", (_, doctor, rules) => {
  const evidence = sound();
  doctor(evidence);
  expect([...new Set(check(evidence).violations.map(({ rule }) => rule))]).toEqual(rules);
});

test("nothing passes without the handlers' records", () => {
  const { violations } = check({ ...sound(), records: [] });
  for (const id of ["t1", "t2", "f", "s", "q"]) {
    expect(violations).toContainEqual({ rule: "unexplained", detail: expect.stringContaining(`saw ${id}/`) });
  }
});
