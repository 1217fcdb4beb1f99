// The simulated keyed actor, and the workflows that reach it.
import { current, sleep } from "./scheduler.mjs";
import { effect, paddingOf, RETRY } from "./witness.mjs";

/** A keyed actor that lists the messages that it has had. Version 2 keeps the list under another name. */
export function defineLedger({ executor, removeFromCatalog }, version) {
  const field = version === 1 ? "tags" : "entries";
  const ledger = executor({
    id: "ledger",
    version,
    key: ({ account }) => account,
    state: () => ({ [field]: [] }),
    ...(version > 1 && { migrate: ({ tags }) => ({ entries: tags }) }),
    async execute({ tag, isRefused, isSlow, echoes, padding }, ctx) {
      current.cluster.witness.checkContext(ctx.runId);
      const position = ctx.state[field].push(tag) - 1;
      // So the state has large values too, which a prune must not take from under it.
      if (padding) ctx.state.padding = padding;
      if (isSlow) await ctx.step("think", () => sleep(100));
      if (isRefused) throw new Error(`${tag} is refused`);
      return { tag, position, ...(echoes && { padding }) };
    },
  });
  // The processes share one catalog, and each must host its own version alone.
  removeFromCatalog(ledger);
  return ledger;
}

export const DESKS = ["north", "south"];

/** A keyed actor that asks a question for each message. One that nobody withdraws holds up every later run at its desk. */
export function defineReviewer({ executor, removeFromCatalog }) {
  const reviewer = executor({
    id: "reviewer",
    key: ({ desk }) => desk,
    followsCaller: true,
    async execute({ isSlow }, ctx) {
      try {
        if (isSlow) await ctx.step("read", () => sleep(100));
        return (await ctx.ask("fine?")).tag;
      } catch (error) {
        if (error.code !== "INTERRUPTED") throw error;
        return error.code;
      }
    },
  });
  removeFromCatalog(reviewer);
  return reviewer;
}

/** Tells the model of a message that a handler is about to send. Those with one `sender` must keep their order. */
function entryFor(ctx, account, leg, { size = "small", sender = ctx.runId }) {
  const tag = `${ctx.runId}/${leg}`;
  const messages = current.cluster.model.ledger(account);
  if (!messages.has(tag)) messages.attempt(tag, { sender, wentThrough: true });
  return { account, tag, padding: paddingOf(size) };
}

/** Gives the leg. The reply may come from a past that the run shares with another, which says nothing of this store. */
function noteReply(ctx, account, reply) {
  const { model } = current.cluster;
  const [runId, leg] = reply.tag.split("/");
  const isImported = model.lineageOf(model.runs.get(runId)).some(({ isImport }) => isImport);
  if (runId === ctx.runId && !isImported) model.ledger(account).handled(reply);
  return leg;
}

export function defineActorWorkflows({ executor, workflow }, ledger, reviewer) {
  const post = async (ctx, account, leg, options) =>
    noteReply(ctx, account, await ctx.call(ledger, entryFor(ctx, account, leg, options)));

  const transfer = executor({
    id: "transfer",
    retry: RETRY,
    async execute({ tag, accounts: [from, to], failures, size }, ctx) {
      const debit = await post(ctx, from, "debit", { size });
      await effect(ctx, "clear", { tag, failures });
      return [debit, ...(await Promise.all([post(ctx, to, "credit", {}), post(ctx, from, "fee", {})]))];
    },
  });

  const LEGS = ["one", "two", "three"];
  const announce = executor({
    id: "announce",
    execute({ accounts: [account], size }, ctx) {
      ctx.shared.set("account", account);
      for (const leg of LEGS) ctx.send(entryFor(ctx, account, leg, leg === "one" ? { size } : {}));
    },
  });
  const collect = executor({
    id: "collect",
    state: () => [],
    async execute(reply, ctx) {
      ctx.state.push(noteReply(ctx, await ctx.shared.get("account"), reply));
      if (ctx.state.length === LEGS.length) return LEGS.filter((leg) => ctx.state.includes(leg));
    },
  });

  // When `pack` fails for one item, all else that is under way is cancelled, and the caller's next attempt takes it up.
  const part = (id, work) =>
    executor({
      id,
      async execute(job, ctx) {
        await work(job, ctx);
        ctx.shared.add("parts", 1);
        return job;
      },
    });
  const cancellable = (ctx, name, options) => effect(ctx, name, { ...options, mayBeCancelled: true });
  const pick = part("pick", ({ item }, ctx) => cancellable(ctx, `pick-${item}`));
  const pack = part("pack", ({ item, tag, failures }, ctx) =>
    cancellable(ctx, `pack-${item}`, { tag, failures: item < failures ? 1 : 0 }),
  );
  const bill = part("bill", async ({ item, accounts, size }, ctx) => {
    await post(ctx, accounts[item], `bill-${item}`, { size, sender: null });
    await ctx.sleep(30);
    await cancellable(ctx, `bill-${item}`);
  });
  const seal = executor({ id: "seal", execute: ([{ item }]) => item });
  const parcel = workflow("parcel", { shared: "inherit" })
    .start(pick)
    .fanOut(pick, [pack, bill])
    .join([pack, bill], seal)
    .build();
  const dispatch = executor({
    id: "dispatch",
    retry: RETRY,
    uses: [parcel],
    execute: (job, ctx) =>
      ctx.callEach(
        parcel,
        [0, 1].map((item) => ({ ...job, item })),
      ),
  });
  const report = executor({ id: "report", execute: async (items, ctx) => [items, await ctx.shared.get("parts")] });

  return [
    workflow("review").start(reviewer).build(),
    workflow("transfer").start(transfer).build(),
    workflow("edges").start(announce).edge(announce, ledger).edge(ledger, collect).build(),
    workflow("parcels").start(dispatch).edge(dispatch, report).build(),
  ];
}
