import { agent, executor, tool } from "troupe";
import { expect, test } from "vitest";
import { provider } from "../agents/conversation-support.ts";
import { alone } from "../agents/support.ts";
import { served } from "./support.ts";

const differing = async (call, a, b) => (await call(`/api/diff/steps?a=${a}&b=${b}&different=true`)).body.rows;

test("a step that only one run has does not make the later ones differ, and a changed one stays a pair", async () => {
  const each = executor({
    id: "each",
    async execute(words, ctx) {
      for (const word of words) await ctx.step("say", () => word);
    },
  });
  const flow = alone(each);
  const { troupe, call } = await served([flow]);
  for (const id of ["aabcd", "aaxbcd", "xabcy"]) await (await troupe.start(flow, [...id], { id })).result();
  const said = async (other) =>
    (await differing(call, "aabcd", other)).slice(1).map(({ index, a, b }) => [index, a?.data, b?.data]);
  expect(await said("aaxbcd")).toEqual([[3, undefined, "x"]]);
  expect(await said("xabcy")).toEqual([
    [1, "a", "x"],
    [5, "d", "y"],
  ]);
});

test("a model's step differs by its prompt, in a fork too, and not by the ids of its tool calls", async () => {
  const model = provider(({ last }) =>
    last.role === "user" ? { toolCalls: [{ id: `call${model.calls.length}`, name: "look", arguments: {} }] } : "Seen.",
  );
  const tools = [tool({ name: "look", run: () => "Nothing." })];
  const flow = alone(agent({ id: "helper", model, tools, instructions: ({ voice = "Help." }) => voice }));
  const { troupe, call } = await served([flow]);
  for (const id of ["a", "b"]) await (await troupe.start(flow, "Hi.", { id })).output();
  expect(await differing(call, "a", "b")).toEqual([]);

  const { seq: at } = (await troupe.run("a").history()).findLast(({ step }) => step === "model");
  await (await troupe.run("a").fork({ at, id: "c", params: { voice: "Heed." } })).output();
  expect(await differing(call, "a", "c")).toMatchObject([
    { a: { seq: at, preview: "Seen." }, b: { preview: "Seen." } },
  ]);
});

test("a turn that was answered anew differs by its prompt alone, and the turns that were copied do not", async () => {
  const chat = agent({ id: "chat", key: true, instructions: "Help.", model: provider(() => "Yes.") });
  const { troupe, call } = await served([chat]);
  const ann = troupe.conversation(chat, "ann");
  for (const text of ["One?", "Two?"]) await ann.send(text);
  async function sameWith(instructions) {
    const fork = await ann.fork({ instructions });
    await expect.poll(async () => (await fork.status()).turn).toBeUndefined();
    const { body } = await call(`/api/diff/turns?${new URLSearchParams({ a: ann.run.id, b: fork.run.id })}`);
    return body.rows.map(({ same }) => same);
  }
  expect([await sameWith("Help."), await sameWith("Heed.")]).toEqual([
    [true, true],
    [true, false],
  ]);
});
