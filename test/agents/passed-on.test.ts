import fc from "fast-check";
import { agent, embed, executor, sequential, tool, workflow } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { markedBy, marksIn } from "../../packages/models/sanitizer/marks.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { INPUT, repeating, SECRET, seenBy } from "./passed-on.ts";
import { alone, calling } from "./support.ts";

const [first, second] = ["first", "second"].map((id) => agent({ id, model: "m" }));

const relaying = (from, to, between = () => undefined) =>
  alone(
    executor({
      id: "relay",
      uses: [from, to],
      async execute(text, ctx) {
        const reply = await ctx.call(from, text);
        await between(ctx);
        return ctx.call(to, reply);
      },
    }),
  );

describe("a credential that a reply holds without its label", () => {
  const keyed = agent({ id: "keyed", model: "m", key: "one" });

  test.each(
    Object.entries({
      "the next agent": () => workflow("two").start(first).edge(first, second).build(),
      "an agent that a handler calls": () => relaying(first, second),
      "a keyed agent": () => relaying(first, keyed),
      "the agent after a keyed one": () => relaying(keyed, second),
    }),
  )("is hidden from %s, and comes back in its reply", async (_, build) => {
    const model = repeating();
    const output = await simulate(await build(), INPUT, model.settings).output();
    expect(model.calls).toHaveLength(2);
    expect(seenBy(model)).not.toContain(SECRET);
    expect(JSON.stringify(output)).toContain(`Use ${SECRET} today.`);
  });

  test("is hidden from a pattern's next participant, which does not see the tool's result", async () => {
    const finder = agent({ id: "finder", model: "m", tools: [tool({ name: "find", run: () => INPUT })] });
    const model = scriptedModel([calling(["find"]), "Use [CREDENTIAL_1] today.", "Noted."]);
    await simulate(alone(sequential([finder, second])), "Go", model.settings).output();
    expect(model.calls[2].text).toContain("Use [CREDENTIAL_1] today.");
  });

  test("is hidden from a text to embed", async () => {
    const inputs = [];
    const provider = {
      offline: true,
      generate: () => "",
      embed: ({ input }) => (inputs.push(...input), { vectors: [[1]] }),
    };
    const index = executor({ id: "index", execute: (input, ctx) => embed(ctx, "embed", { model: "own/e", input }) });
    const writer = agent({ id: "writer", model: "echo/m" });
    const providers = { own: provider, echo: { offline: true, generate: () => "Use [CREDENTIAL_1]." } };
    await simulate(relaying(writer, index), INPUT, { providers }).output();
    expect(inputs).toEqual(["Use [CREDENTIAL_1]."]);
  });

  test("is hidden as a plain word only among its neighbours", async () => {
    const model = repeating();
    const joined = executor({ id: "join", execute: (text, ctx) => ctx.call(second, `${text} I ate swordfish.`) });
    await simulate(relaying(first, joined), "password=swordfish", model.settings).output();
    expect(model.calls[1].text).toBe("Use [CREDENTIAL_1] today. I ate swordfish.");
  });

  test.each(BACKENDS)("is hidden on another node, after the first has gone (%s)", async (backend) => {
    const [store, model] = [newStore(backend), repeating()];
    const graph = relaying(first, second, (ctx) => ctx.ask("Go on?"));
    const before = await store.node(graph, model.settings);
    await (await before.start(graph, INPUT, { id: "r" })).settled();
    await before.close({ graceMs: 0 });

    const run = (await store.node(graph, model.settings)).run("r");
    await run.answer("q1", true);
    expect(await run.output()).toBe(`Use ${SECRET} today.`);
    expect(seenBy(model)).not.toContain(SECRET);
  });
});

test("a mark finds its credential in any text, also as JSON writes it", () => {
  const words = fc.string({ unit: "grapheme" });
  const property = fc.property(words, words, words, (before, tail, after) => {
    const secret = `Zq81!x${tail}`;
    const find = markedBy(marksIn(`a ${secret} b`, [[2, 2 + secret.length]]));
    for (const form of [secret, JSON.stringify(secret).slice(1, -1)])
      expect([...find(before + form + after)]).toContainEqual([before.length, before.length + form.length]);
    expect([...find(`${before}Zq81!y${tail}`)]).toEqual([]);
  });
  fc.assert(property, { seed: 15 });
});
