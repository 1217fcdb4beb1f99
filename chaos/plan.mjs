// What a seed stands for: the runs, and the faults between them.

export const NODES = 3;
export const SERVERS = 3;
export const OPENING_BALANCE = 1000;
const ACCOUNTS = 10;

/** How often each fault is drawn, and how long it lasts. A server's fault costs an election, so those are rarer. */
export const FAULTS = {
  "kill-node": { weight: 12, of: "node", ms: [100, 3000] },
  "freeze-node": { weight: 12, of: "node", ms: [3500, 6000] },
  "cut-node": { weight: 6, of: "node", ms: [100, 5000] },
  "stall-node": { weight: 6, of: "node", ms: [1000, 6000] },
  "kill-server": { weight: 3, of: "server", ms: [500, 6000] },
  "cut-server": { weight: 1, of: "server", ms: [2000, 8000] },
};

/** Gives whole numbers from `low` to `high`, by a linear congruential generator's upper bits. */
function seeded(seed) {
  let state = BigInt(seed);
  return (low, high) => {
    state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
    return low + (Number(state >> 33n) % (high - low + 1));
  };
}

function planRun(between, index) {
  const from = between(0, ACCOUNTS - 1);
  const to = (from + between(1, ACCOUNTS - 1)) % ACCOUNTS;
  const transfer = { kind: "transfer", from: `a${from}`, to: `a${to}`, amount: between(1, 100) };
  const choices = [
    transfer,
    transfer,
    { kind: "fanout", width: between(2, 6) },
    { kind: "timer", sleepMs: between(10, 3000) },
    { kind: "question", answer: `answer ${between(0, 1e9)}`, thinkMs: between(0, 1000) },
  ];
  return { id: `r${index}`, workMs: between(0, 400), ...choices[between(0, choices.length - 1)] };
}

function planFaults(between, count, kinds) {
  // Each kind comes once before any comes twice, so that a short plan has them all.
  const unused = [...kinds];
  const weighted = kinds.flatMap((kind) => Array(FAULTS[kind].weight).fill(kind));
  let node = 0;
  return Array.from({ length: count }, () => {
    const [kind = weighted[between(0, weighted.length - 1)]] = unused.splice(
      between(0, Math.max(unused.length - 1, 0)),
      1,
    );
    const { of, ms } = FAULTS[kind];
    // The node that was struck last is likely still down, and the plan would have to wait for it.
    const target = of === "node" ? (node = (node + between(1, NODES - 1)) % NODES) : between(0, SERVERS - 1);
    return { kind, of, target, afterMs: between(400, 2000), forMs: between(...ms) };
  });
}

export function planOf({ seed, runs, faults, kinds = Object.keys(FAULTS) }) {
  const between = seeded(seed);
  return {
    openingBalance: OPENING_BALANCE,
    faults: planFaults(between, faults, kinds),
    runs: Array.from({ length: runs }, (_, index) => planRun(between, index)),
  };
}
