import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { executor, forEach, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { cli, freshCli } from "../support/processes.ts";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";

const alone = (execute, options = {}, own = {}) =>
  workflow("job", options)
    .start(executor({ id: "work", execute, ...own }))
    .build();
const never = ({ signal }) => new Promise((_, reject) => signal.addEventListener("abort", reject));

/** `step` notes each call's key under its name, and throws while that name is `broken`. */
function world(...names) {
  const [calls, broken] = [{}, new Set(names)];
  const step = (ctx, name, work = () => name) =>
    ctx.step(name, (info) => {
      (calls[name] ??= []).push(info.key);
      if (broken.has(name)) throw new Error(`${name} is down.`);
      return work(info);
    });
  const counts = () => Object.fromEntries(Object.entries(calls).map(([name, keys]) => [name, keys.length]));
  return { calls, broken, step, counts };
}

describe.each(BACKENDS)("on %s, a retry", (backend) => {
  async function failed(graph, input = undefined, options = {}) {
    const troupe = await newStore(backend).node(graph);
    const run = await troupe.start(graph, input, options);
    expect((await run.result()).status).toBe("failed");
    return { troupe, run };
  }

  test("goes on inside child workflows and batches, keeps what is done, and gives a step its key again", async () => {
    const { calls, broken, step, counts } = world("charge 2");
    const row = executor({
      id: "row",
      execute: async (n, ctx) => (await step(ctx, `read ${n}`), step(ctx, `charge ${n}`)),
    });
    const rows = workflow("rows")
      .start(forEach({ id: "each", worker: row, concurrency: 1 }))
      .build();
    const first = executor({
      id: "first",
      async execute(list, ctx) {
        ctx.output("begun");
        ctx.shared.add("starts", 1);
        await step(ctx, "open");
        return [await ctx.call(rows, list), await ctx.shared.get("starts")];
      },
    });
    const graph = workflow("job").start(first).build();
    const { troupe, run } = await failed(graph, [1, 2, 3]);

    await run.retry();
    expect((await run.result()).error.message).toMatch("charge 2 is down.");
    broken.clear();
    await run.retry();
    expect((await run.result()).outputs).toEqual(["begun", [["charge 1", "charge 2", "charge 3"], 1]]);
    expect(Object.entries(counts()).filter(([, count]) => count > 1)).toEqual([["charge 2", 3]]);
    expect(new Set(calls["charge 2"]).size).toBe(1);
    const marks = (await run.history()).filter(({ type }) => /^run\.(failed|retried|done)/.test(type));
    expect(marks.map(({ type }) => type.slice(4)).join()).toBe("failed,retried,failed,retried,done");
    expect([await troupe.count({ status: "failed" }), (await troupe.runs())[0].error]).toEqual([0, undefined]);
    expect((await run.replay(graph)).ok).toBe(true);
    expect((await (await run.fork({ at: marks[1].seq })).result()).status).toBe("done");
  });

  test("takes up the other branches, their questions, half-filled joins and signals that came early", async () => {
    const { broken, step, counts } = world("pay");
    const [split, quick] = ["split", "quick"].map((id) => executor({ id, execute: (_, ctx) => step(ctx, id) }));
    const ask = executor({ id: "ask", execute: async (_, ctx) => [await ctx.ask("Sure?"), await ctx.receive("note")] });
    const pay = executor({ id: "pay", execute: async (_, ctx) => (await ctx.receive("go"), step(ctx, "pay")) });
    const all = executor({ id: "all", execute: (parts) => parts });
    const graph = workflow("job").start(split).fanOut(split, [quick, ask, pay]).join([quick, ask, pay], all).build();
    const run = await (await newStore(backend).node(graph)).start(graph);
    const isReady = async () => (await run.history()).filter(({ type }) => /asked|executor.completed/.test(type));
    await expect.poll(isReady).toHaveLength(3);
    await run.signal("note", "early");
    await run.signal("go");
    expect(await run.result()).toMatchObject({ status: "failed", questions: [] });

    broken.clear();
    await run.retry();
    await expect.poll(async () => (await run.status()).questions).toEqual([{ id: "q1", question: "Sure?" }]);
    await run.answer("q1", "yes");
    expect([await run.output(), counts()]).toEqual([
      ["quick", ["yes", "early"], "pay"],
      { split: 1, quick: 1, pay: 2 },
    ]);
  });

  test("raises a budget, and neither charges nor commits anything twice", async () => {
    const { step, counts } = world();
    const execute = async (_, ctx) => {
      await step(ctx, "think", () => ctx.charge({ credits: 6 }));
      ctx.charge({ credits: 10 });
      ctx.output("halfway");
      await ctx.sleep(0);
      ctx.charge({ credits: 20 });
      return ++ctx.state.visits;
    };
    const { run } = await failed(alone(execute, { budget: { credits: 5 } }, { state: () => ({ visits: 0 }) }));
    for (const [credits, spent, status] of [
      [15, 16, "failed"],
      [35, 36, "failed"],
      [36, 36, "done"],
    ]) {
      await run.retry({ budget: { credits } });
      expect(await run.result()).toMatchObject({ status, usage: { credits: spent } });
    }
    expect([(await run.result()).outputs, counts()]).toEqual([["halfway", 1], { think: 1 }]);
  });

  test("gets the reply that a keyed actor gave while the run lay failed, and does not call it again", async () => {
    const { broken, step, counts } = world("check");
    let release;
    const held = new Promise((resolve) => (release = resolve));
    const account = executor({ id: "account", key: () => "a", execute: (_, ctx) => step(ctx, "debit", () => held) });
    const checking = async (ctx) => (await ctx.receive("go"), step(ctx, "check"));
    const graph = alone((_, ctx) => Promise.all([ctx.call(account, 1), checking(ctx)]), {}, { uses: [account] });
    const troupe = await newStore(backend).node(graph);
    const run = await troupe.start(graph);
    await expect.poll(counts).toEqual({ debit: 1 });
    await run.signal("go");
    const { seq } = await run.result();
    release("debited");
    await expect.poll(async () => (await troupe.actor(account, "a").status()).status).toBe("waiting");
    expect(await run.status()).toMatchObject({ status: "failed", seq });

    broken.clear();
    await run.retry();
    expect([await run.output(), counts()]).toEqual([["debited", "check"], { debit: 1, check: 2 }]);
  });

  test("counts once when two ask at once, and is refused for a run that has not failed", async () => {
    const { broken, step, counts } = world("send");
    const { troupe, run } = await failed(alone((_, ctx) => step(ctx, "send", never)));
    broken.clear();
    const tries = await Promise.allSettled([run.retry(), troupe.run(run.id).retry()]);
    expect(tries.map(({ reason }) => reason?.code).sort()).toEqual(["NOT_FAILED", undefined]);
    await expect.poll(counts).toEqual({ send: 2 });
    await run.cancel();
    const { seq } = await run.result();
    await expect(run.retry()).rejects.toThrow(`Run "${run.id}" is cancelled. Only a failed run can be retried.`);
    await expect(troupe.run("nobody").retry()).rejects.toMatchObject({ code: "UNKNOWN_RUN" });
    expect((await run.status()).seq).toBe(seq);
  });

  test(
    "from the command line runs today's code, for one run or for all that a filter finds",
    { tags: "slow" },
    async () => {
      const { flags } = newStore(backend);
      const file = join(temporaryFolder(), "job.ts");
      const save = (last) =>
        writeFileSync(
          file,
          `import { executor, workflow } from "troupe";
        const execute = async (n, ctx) => { const pid = await ctx.step("first", () => process.pid); ${last} };
        export default workflow("job").start(executor({ id: "work", execute })).build();`,
        );
      save('throw new Error("A bug.")');
      for (const [id, night] of ["one", "one", "one", "two"].entries())
        expect((await cli(["run", file, "--id", `r${id}`, "--tag", `night=${night}`, ...flags])).code).toBe(1);
      save("return pid !== process.pid");
      expect(await freshCli(["retry", "r0", ...flags])).toMatchObject({ code: 0, stdout: "true\n" });
      const many = await freshCli(["retry", "--tag", "night=one", ...flags]);
      expect([many.code, many.stdout]).toEqual([0, "Retried 2 failed runs.\n"]);
      expect(JSON.parse((await cli(["runs", "--status", "failed", "--json", ...flags])).stdout)).toMatchObject([
        { id: "r3" },
      ]);
      for (const [args, problem] of [
        [["r0"], "Only a failed run can be retried"],
        [[], "Name a run, or give a filter"],
      ])
        expect((await cli(["retry", ...args, ...flags])).stderr).toMatch(problem);
    },
  );
});
