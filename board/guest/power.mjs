// A node on each store, which works until the power goes. It reports what Troupe has acknowledged, and after a boot what
// it finds. It judges nothing, and resumes no run.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { statSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { executor, open, workflow } from "troupe";
import { PATIENCE_MS, readPlan, report, until } from "./support.mjs";

const STORES = {
  embedded: { data: "/data/embedded/store" },
  leaf: { nats: "nats://127.0.0.1:4222", user: "node", password: "password" },
};

function definitions(tell) {
  const account = executor({
    id: "account",
    key: () => "main",
    state: () => ({ deposits: 0, sum: 0 }),
    execute(amount, { state }) {
      if (amount > 0) Object.assign(state, { deposits: state.deposits + 1, sum: state.sum + amount });
      return { ...state };
    },
  });

  const work = executor({
    id: "work",
    async execute({ job }, ctx) {
      const token = await ctx.step("draw", () => (tell("drawing", { job }), randomUUID()));
      await ctx.sleep(200);
      await ctx.step("use", () => tell("using", { job, token }));
      return token;
    },
  });

  const tick = executor({
    id: "tick",
    async execute(count, ctx) {
      await ctx.step("tell", () => tell("tick", { count }));
      await ctx.sleep(1000);
      return count + 1;
    },
  });

  const loop = workflow("loop", { endless: true }).start(tick).edge(tick, tick).build();
  return { account, loop, jobs: workflow("jobs").start(work).build() };
}

async function serve(store, { hasLoop, deposits, nextJob, jobsToFind }, isLast) {
  const tell = (type, fact) => report({ store, type, ...fact });
  const { account, loop, jobs } = definitions(tell);
  const troupe = await open({ ...STORES[store], name: "board" });
  await troupe.host(loop, jobs, account);
  tell("open");

  async function follow(job) {
    let summary;
    const hasEnded = async () =>
      ["done", "failed", "cancelled"].includes((summary = await troupe.run(`job-${job}`).status()).status);
    await until(hasEnded, true, { everyMs: 400 });
    tell("finished", { job, token: summary.status === "done" ? await troupe.run(`job-${job}`).output() : summary });
  }

  async function deposit() {
    tell("balance", await troupe.call(account, 0, { timeoutMs: PATIENCE_MS }));
    // The last that was acknowledged goes again, and must not count twice.
    for (let amount = Math.max(deposits, 1); !isLast; amount++)
      tell("deposited", { amount, ...(await troupe.call(account, amount, { id: `deposit-${amount}` })) });
  }

  async function startJobs() {
    for (let job = nextJob; !isLast; job++) {
      // Some are large, so that a cut can fall between the pages of one write.
      const padding = "padding ".repeat(job % 4 === 0 ? 5000 : 1);
      const run = await troupe.start(jobs, { job, padding }, { id: `job-${job}`, detach: true });
      tell("started", { job });
      tell("finished", { job, token: await run.output() });
    }
  }

  if (!hasLoop) await troupe.start(loop, 1, { id: "loop", detach: true }).then(() => tell("looping"));
  const findJobs = async () => {
    for (const job of jobsToFind) await follow(job);
  };
  await Promise.all([deposit(), startJobs(), findJobs()]);
}

const serverListens = () => {
  const socket = connect(4222, "127.0.0.1");
  return once(socket, "connect").then(
    () => (socket.destroy(), true),
    () => false,
  );
};

const { boot, isLast, stores } = readPlan();

// A file that is never synced shows whether a cut takes with it what it should.
const unsynced = (number) => `/data/embedded/unsynced-${number}`;
report({ type: "booted", lostUnsynced: !statSync(unsynced(boot - 1), { throwIfNoEntry: false })?.size });
writeFileSync(unsynced(boot), "Not synced.");

for (const [store, plan] of Object.entries(stores)) {
  (store === "leaf" ? until(serverListens, true, { everyMs: 200 }) : Promise.resolve())
    .then(() => serve(store, plan, isLast))
    .catch((error) => report({ store, type: "error", problem: error.stack }));
}
setTimeout(() => report({ type: "overdue" }), PATIENCE_MS * (isLast ? 5 : 2));
