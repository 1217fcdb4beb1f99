import { simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { latch, line, node } from "../support/graphs.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

const HOUR = 3_600_000;
const remind = (ctx) => ctx.sleep(HOUR).then(() => "remind");
const paidNow = (ctx) => ctx.receive("paid", { timeoutMs: 100 * HOUR }).catch(({ code }) => code);

/** Lets an hour and a half pass, pays, and gives the outcome; which must be the same with a crash after any commit. */
async function outcomeOf(handlers, payments = ["EUR 10"]) {
  const graph = line(...[handlers].flat().map((execute, index) => node(`e${index}`, execute)));
  async function play(options) {
    const run = simulate(graph, 0, options);
    await run.advance(1.5 * HOUR);
    for (const payment of payments) if ((await run.settled()).status === "waiting") await run.signal("paid", payment);
    const { output, error } = await run.result();
    return { commits: run.commits, outcome: error?.code ?? output };
  }
  const { commits, outcome } = await play({});
  for (let crashAt = 1; crashAt <= commits; crashAt++) expect((await play({ crashAt })).outcome).toEqual(outcome);
  return outcome;
}

describe("a receive that has lost a race", () => {
  const races = {
    "to a sleep": (ctx) => Promise.race([ctx.receive("paid"), remind(ctx)]),
    "through then": (ctx) => Promise.race([ctx.receive("paid").then((sum) => `got ${sum}`), remind(ctx)]),
    "through catch and finally": (ctx) =>
      Promise.race([
        ctx
          .receive("paid")
          .catch(String)
          .finally(() => {}),
        remind(ctx),
      ]),
    "in Promise.any": (ctx) => Promise.any([remind(ctx), ctx.receive("paid")]),
    "to a step": (ctx) => Promise.race([ctx.receive("paid"), ctx.step("quick", () => "remind")]),
    "to an async function": (ctx) => Promise.race([ctx.receive("paid"), (async () => await remind(ctx))()]),
    "to a failure": (ctx) =>
      Promise.all([ctx.receive("paid"), ctx.ask("?", { timeoutMs: HOUR })]).catch(() => "remind"),
  };

  test.each(Object.keys(races))("%s leaves the signal to the next", async (name) => {
    expect(await outcomeOf(async (_, ctx) => [await races[name](ctx), await paidNow(ctx)])).toEqual([
      "remind",
      "EUR 10",
    ]);
  });

  test("leaves it to the next executor", async () => {
    const first = async (_, ctx) => (await races["to an async function"](ctx), await ctx.sleep(HOUR), "next");
    const run = simulate(
      line(
        node("a", first),
        node("b", (_, ctx) => paidNow(ctx)),
      ),
      0,
    );
    await run.advance(1.5 * HOUR);
    await run.signal("paid", "EUR 10");
    expect(await run.output()).toBe("EUR 10");
  });

  test("in a loop of reminders gets each payment once, in order", async () => {
    async function collect(_, ctx) {
      const seen = [];
      while (seen.filter((each) => each !== "remind").length < 2) seen.push(await races["to a sleep"](ctx));
      return seen;
    }
    expect(await outcomeOf(collect, [1, 2])).toEqual(["remind", 1, 2]);
  });

  test.each(["step", "call"])("still gets the signal if it is kept across a %s", async (kind) => {
    const mail = node("mail", () => "sent");
    async function keep(_, ctx) {
      const paid = ctx.receive("paid");
      while ((await Promise.race([paid, remind(ctx)])) === "remind")
        await (kind === "step" ? ctx.step("mail", () => "sent") : ctx.call(mail, 0));
      return [await paid, await ctx.receive("paid")];
    }
    expect(await outcomeOf(keep, [1, 2])).toEqual([1, 2]);
  });

  test.each(["in sight", "hidden too"])(
    "inside an async function fails the next by name, with the winner %s",
    async (winner) => {
      const hidden = (promise) => (async () => await promise)();
      async function execute(_, ctx) {
        await Promise.race([hidden(ctx.receive("paid")), winner === "hidden too" ? hidden(remind(ctx)) : remind(ctx)]);
        return ctx.receive("paid");
      }
      const { error } = await simulate(line(node("a", execute)), 0).result();
      expect(error).toMatchObject({ code: "AMBIGUOUS_WAIT", message: expect.stringContaining("receive:paid#0") });
    },
  );
});

describe("a receive that has lost a race out of sight", () => {
  const hidden = {
    returned: async (ctx) => ctx.receive("paid"),
    awaited: async (ctx) => await ctx.receive("paid"),
    joined: (ctx) => Promise.all([ctx.receive("paid"), ctx.receive("signed")]),
  };

  test.each(Object.keys(hidden))("%s, leaves the signal to the next executor", async (name) => {
    async function first(_, ctx) {
      await Promise.race([hidden[name](ctx), remind(ctx)]);
      await ctx.step("mail", () => "sent");
      await ctx.receive("paid twice", { timeoutMs: HOUR }).catch(() => {});
      return "next";
    }
    expect(await outcomeOf([first, (_, ctx) => paidNow(ctx)])).toBe("EUR 10");
  });

  test.each(["awaited", "raced"])("gets the signal, once, if it is kept and %s later", async (use) => {
    async function first(_, ctx) {
      const paid = hidden.awaited(ctx);
      await Promise.race([paid, remind(ctx)]);
      await ctx.ask("Remind?", { timeoutMs: HOUR }).catch(() => {});
      return use === "awaited" ? paid : Promise.race([paid, remind(ctx)]);
    }
    expect(await outcomeOf([first, async (sum, ctx) => [sum, await paidNow(ctx)]])).toEqual(["EUR 10", "TIMEOUT"]);
  });

  test("is not taken for one in a branch beside the race", async () => {
    async function execute(_, ctx) {
      const order = [];
      const collect = async () => order.push(await ctx.receive("paid"));
      async function idle() {
        await Promise.race([new Promise(() => {}), remind(ctx)]);
        await ctx.ask("Go on?", { timeoutMs: HOUR }).catch(() => order.push("timeout"));
      }
      await Promise.all([collect(), idle()]);
      return order;
    }
    expect(await outcomeOf(execute)).toEqual(["EUR 10", "timeout"]);
  });

  test.each(BACKENDS)("gives back a signal that comes during a step, %s", async (backend) => {
    const [sending, paid] = [latch(), latch()];
    async function first(_, ctx) {
      await Promise.race([hidden.returned(ctx), ctx.sleep(1)]);
      return ctx.step("mail", () => (sending.open(), paid.opened.then(() => "sent")));
    }
    const graph = line(
      node("a", first),
      node("b", (_, ctx) => ctx.receive("paid")),
    );
    const run = await (await newStore(backend).node(graph)).start(graph, 0);
    await sending.opened;
    await Promise.all([run.signal("paid", 1), run.signal("paid", 2)]);
    paid.open();
    expect(await run.output()).toBe(1);
  });
});

describe("a receive inside another combinator", () => {
  const inner = {
    race: (ctx) => Promise.race([ctx.receive("paid"), ctx.receive("cancelled")]),
    all: (ctx) => Promise.all([ctx.receive("paid"), ctx.receive("signed")]),
  };

  test.each([
    ["race", 0],
    ["race", HOUR],
    ["all", 0],
    ["all", HOUR],
  ])("Promise.%s, that has lost a race, fails the next by name after %d ms", async (kind, ms) => {
    async function execute(_, ctx) {
      await Promise.race([inner[kind](ctx), remind(ctx)]);
      await ctx.sleep(ms);
      return paidNow(ctx);
    }
    expect(await outcomeOf(execute)).toBe("AMBIGUOUS_WAIT");
  });

  test("is withdrawn once it has lost the inner race too", async () => {
    async function execute(_, ctx) {
      await Promise.race([Promise.race([ctx.receive("paid"), ctx.sleep(2000)]), ctx.sleep(1000)]);
      await ctx.sleep(5000);
      return paidNow(ctx);
    }
    expect(await outcomeOf(execute)).toBe("EUR 10");
  });
});

describe("two receives", () => {
  test("in branches that are chains of then take two signals", async () => {
    const both = (_, ctx) => Promise.all([60_000, 120_000].map((ms) => ctx.sleep(ms).then(() => ctx.receive("paid"))));
    expect(await outcomeOf(both, [1, 2])).toEqual([1, 2]);
  });

  test("after a race that an async function won take two signals that came together, in order", async () => {
    async function execute(_, ctx) {
      await Promise.race([ctx.receive("paid"), (async () => await ctx.sleep(1))()]);
      return [await ctx.receive("paid"), await ctx.receive("paid")];
    }
    const graph = line(node("a", execute));
    const run = await newStore("embedded")
      .node(graph)
      .then((troupe) => troupe.start(graph, 0));
    const awaited = async () => (await run.history()).filter(({ type }) => type === "signal.awaited");
    await expect.poll(awaited).toHaveLength(3);
    await run.pause();
    await Promise.all([run.signal("paid", 1), run.signal("paid", 2)]);
    await run.resume();
    expect(await run.output()).toEqual([1, 2]);
  });
  test("one after the other take two signals, though a race was won in the branch beside them", async () => {
    async function collect(ctx) {
      const first = await ctx.receive("paid");
      await ctx.step("book", () => first);
      return [first, await ctx.receive("paid")];
    }
    const both = (_, ctx) => Promise.all([collect(ctx), Promise.race([ctx.receive("stop"), remind(ctx)])]);
    expect(await outcomeOf(both, [1, 2])).toEqual([[1, 2], "remind"]);
  });

  test("of which the first was joined with a race take two signals", async () => {
    async function execute(_, ctx) {
      const [first] = await Promise.all([ctx.receive("paid"), Promise.race([ctx.ask("?"), remind(ctx)])]);
      return [first, await ctx.receive("paid")];
    }
    expect(await outcomeOf(execute, [1, 2])).toEqual([1, 2]);
  });

  test("in Promise.all take two signals", async () => {
    const both = (_, ctx) => Promise.all([ctx.receive("paid"), ctx.receive("paid")]);
    expect(await outcomeOf(both, [1, 2])).toEqual([1, 2]);
  });

  test("in branches that begin at different times take two signals", async () => {
    const branch = async (ctx, ms) => (await ctx.sleep(ms), await ctx.receive("paid"));
    const both = async (_, ctx) => await Promise.all([branch(ctx, 1000), branch(ctx, 2000)]);
    expect(await outcomeOf(both, [1, 2])).toEqual([1, 2]);
  });

  test("of which one is put by for later take two signals", async () => {
    async function later(_, ctx) {
      const first = ctx.receive("paid");
      await ctx.sleep(1000);
      return [await ctx.receive("paid"), await first];
    }
    expect(await outcomeOf(later, [1, 2])).toEqual([2, 1]);
  });
});

describe("another wait that has lost a race", () => {
  test("a question is withdrawn, and keeps its id if it is awaited again", async () => {
    async function execute(_, ctx) {
      const answer = ctx.ask("Ship it?");
      await Promise.race([answer, remind(ctx)]);
      await ctx.sleep(HOUR);
      return answer;
    }
    const run = simulate(line(node("a", execute)), 0);
    await run.advance(1.5 * HOUR);
    expect((await run.history()).filter(({ type }) => type === "question.withdrawn")).toHaveLength(1);
    await run.advance(HOUR);
    expect((await run.settled()).questions).toEqual([{ id: "q1", question: "Ship it?" }]);
    await run.answer("q1", "yes");
    expect(await run.output()).toBe("yes");
  });

  test("a question that an async function may have beaten fails the next by name", async () => {
    async function execute(_, ctx) {
      await Promise.race([ctx.ask("First?"), (async () => await ctx.sleep(HOUR))()]);
      return ctx.ask("Second?");
    }
    const { error } = await simulate(line(node("a", execute)), 0).result();
    expect(error).toMatchObject({ code: "AMBIGUOUS_WAIT", message: expect.stringContaining("ask:#0") });
  });

  test("a sleep that is kept as a deadline keeps its time", async () => {
    async function execute(_, ctx) {
      const [began, deadline] = [ctx.now(), ctx.sleep(9.5 * HOUR).then(() => "over")];
      while ((await Promise.race([deadline, remind(ctx)])) !== "over") await ctx.sleep(HOUR / 2);
      return (ctx.now() - began) / HOUR;
    }
    expect(await simulate(line(node("a", execute)), 0).output()).toBe(9.5);
  });
});

test.each(BACKENDS)("a signal that comes while the reminder is being sent is not lost, %s", async (backend) => {
  const [sending, paid] = [latch(), latch()];
  async function execute(_, ctx) {
    const first = await Promise.race([ctx.receive("paid"), ctx.sleep(1).then(() => "remind")]);
    await ctx.step("mail", () => (sending.open(), paid.opened));
    return [first, await ctx.receive("paid"), await ctx.receive("paid")];
  }
  const graph = line(node("a", execute));
  const run = await (await newStore(backend).node(graph)).start(graph, 0);
  await sending.opened;
  await Promise.all([run.signal("paid", 1), run.signal("paid", 2)]);
  paid.open();
  expect(await run.output()).toEqual(["remind", 1, 2]);
});
