// What a model was sent, and what that costs in the store.
import { randomBytes } from "node:crypto";
import { agent, embed, forEach, tool, workflow } from "troupe";
import { describe, expect, test } from "vitest";
import { provider, said } from "../agents/conversation-support.ts";
import { alone, calling } from "../agents/support.ts";
import { node } from "../support/graphs.ts";
import { cli } from "../support/processes.ts";
import { storedBytes } from "../support/storage.ts";
import { BACKENDS, newStore } from "../support/stores.ts";

/** Text that is like no other, and holds nothing that the sanitizer would hide. */
const words = (count) => Array.from(randomBytes(count), (byte) => `w${byte.toString(36)}`).join(" ");

/** What each step of these names shows, in order. */
async function inspected(run, names = /^(model|judge|conversation:summary)/) {
  const steps = (await run.history()).filter(({ step = "" }) => names.test(step));
  return Promise.all(steps.map(({ seq }) => run.inspect(seq)));
}
const messagesSent = async (run) => (await inspected(run)).map(({ request }) => request.messages);
const messagesGot = ({ calls }) => calls.map(({ messages }) => messages);

const looking = () =>
  provider(({ last, step }) =>
    step === "judge" ? "VALID" : last.role === "user" ? calling(["look", { at: "[EMAIL_1]" }], ["absent"]) : "Seen.",
  );
const look = tool({ name: "look", description: "Looks.", run: () => "Nothing." });

describe.each(BACKENDS)("on %s", (backend) => {
  test("a model's step has what it was sent, a judge's too, and a tool's has its arguments", async () => {
    const model = looking();
    const options = { instructions: "Help.", tools: [look], temperature: 0.2, validate: { judge: "Is polite." } };
    const flow = alone(agent({ id: "helper", model, extra: { api_key: "sk-for-the-provider" }, ...options }));
    const store = newStore(backend);
    const run = await (await store.node(flow)).start(flow, "I am ann@example.com");
    await run.output();

    const seen = (await store.client()).run(run.id);
    const [first] = await inspected(seen);
    expect(first.request).toMatchObject({ temperature: 0.2, tools: [{ name: "look", description: "Looks." }] });
    expect(said(first.request.messages)).toEqual(["system: Help.", "user: I am [EMAIL_1]"]);
    expect(JSON.stringify(first.request)).not.toContain("sk-for");
    expect([await messagesSent(seen), model.calls.length]).toEqual([messagesGot(model), 3]);
    expect((await inspected(seen, /^look$/))[0].args).toEqual({ at: "ann@example.com" });
    expect((await inspected(seen, /^absent$/))[0].args).toBe("{}");
    expect(Object.keys(await seen.inspect(1)).filter((name) => /request|args/.test(name))).toEqual([]);
  });

  test("a conversation's requests are whole through summaries and prunes, with their files", async () => {
    const model = provider(() => words(60));
    const chat = agent({ id: "chat", model, key: true, instructions: words(100), contextTokens: 5000 });
    const troupe = await newStore(backend).node(chat);
    const ann = troupe.conversation(chat, "ann");
    const data = randomBytes(140_000);
    await ann.send([{ type: "file", mediaType: "application/pdf", data }]);
    await ann.send("One.");
    await troupe.prune({ workflow: chat });
    await ann.send("Two.");
    expect(data.equals((await messagesSent(ann.run)).at(-1)[1].content[0].data)).toBe(true);

    await troupe.prune({ workflow: chat });
    const from = model.calls.length;
    for (let turn = 0; turn < 4; turn++) await ann.send(words(1200));
    expect(model.calls.slice(from).some(({ step }) => step !== "model")).toBe(true);
    const short = (value) => JSON.stringify(value, (name, field) => (name === "data" ? "a file" : field));
    const sent = await messagesSent(ann.run);
    expect(sent.length).toBeGreaterThan(0);
    expect(short(sent)).toBe(short(messagesGot(model).slice(-sent.length)));
  });
});

test("a call that failed shows what it was sent, and so do a fork, an export and the command line", async () => {
  const model = looking();
  const refusing = provider(() => Promise.reject(Object.assign(new Error("No."), { status: 401 })));
  const options = { instructions: ({ voice = "Help." }) => voice, model: ({ broken }) => (broken ? refusing : model) };
  const flow = alone(agent({ id: "helper", tools: [look], ...options }));
  const store = newStore("embedded");
  const troupe = await store.node(flow, { logLevel: "silent" });
  const run = await troupe.start(flow, "Hi.");
  await run.output();
  const { seq: at } = (await run.history()).findLast(({ step }) => step === "model");
  const fork = await run.fork({ at, params: { voice: "Shout.", broken: true } });
  expect((await fork.result()).status).toBe("failed");
  const wanted = [model.calls[0].messages, refusing.calls[0].messages];
  const imported = await (await newStore("embedded").client()).import(await fork.export());
  expect([await messagesSent(fork), await messagesSent(imported)]).toEqual([wanted, wanted]);

  const show = async (seq, ...flags) =>
    (await cli(["show", run.id, "--at", `${seq}`, ...store.flags, ...flags])).stdout;
  expect(await show(at)).toMatch(
    /tool look: Looks\.[^]*system:\n +Help\.[^]*calls look[^]*Reply:\n +assistant:\n +Seen\./,
  );
  expect(JSON.parse(await show(at, "--json")).request.messages).toEqual(model.calls[1].messages);
  expect(await show((await run.history()).find(({ step }) => step === "look").seq)).toMatch(/Arguments:[^]*"at"/);
});

/** Runs a workflow in a store of its own. Gives what its steps show, and what the store holds once it is closed. */
async function weighed(flow, input) {
  const store = newStore("embedded");
  const troupe = await store.node(flow, { sanitizer: false });
  const run = await troupe.start(flow, input);
  await run.output();
  const sent = await messagesSent(run);
  await troupe.close();
  return { sent, bytes: await storedBytes(store.options) };
}

test("tool loops that run side by side each store only what is new", async () => {
  const model = provider(({ messages }) => (messages.length < 20 ? calling(["look"]) : "Done."));
  const worker = agent({ id: "helper", model, instructions: words(5000), tools: [look] });
  const { sent, bytes } = await weighed(
    alone(forEach({ id: "each", worker })),
    [1, 2, 3].map(() => words(3000)),
  );
  const sorted = (lists) => lists.map((each) => JSON.stringify(each)).sort();
  expect(sorted(sent)).toEqual(sorted(messagesGot(model)));
  expect(bytes).toBeLessThan(JSON.stringify(sent).length / 2);
});

test.each(["text/plain", "application/pdf"])("a file of the type %s is not stored again", async (mediaType) => {
  const data = Buffer.from(words(40_000));
  const flow = alone(agent({ id: "reader", model: provider(() => "Read.") }));
  const { sent, bytes } = await weighed(flow, [{ type: "file", mediaType, data }]);
  expect([data.equals(sent[0][0].content[0].data), Math.round(bytes / data.length)]).toEqual([true, 1]);
});

test("an embedding's step has its texts as they were sent", async () => {
  const flow = workflow("w")
    .start(node("index", (input, ctx) => embed(ctx, "vectors", { model: "mock/m", input })))
    .build();
  const run = await (await newStore("embedded").node(flow)).start(flow, ["ann@example.com"]);
  await run.output();
  expect((await inspected(run, /vectors/))[0].request).toMatchObject({ model: "m", input: ["[EMAIL_1]"] });
});

describe("300 turns take at most 12 times the bytes of 30", { tags: "slow" }, () => {
  async function ratio(backend, work) {
    const sizes = [];
    for (const turns of [30, 300]) {
      const store = newStore(backend);
      const troupe = await store.client();
      await work(troupe, turns);
      await troupe.close();
      sizes.push(await storedBytes(store.options));
    }
    console.log(backend, sizes, sizes[1] / sizes[0]);
    return sizes[1] / sizes[0];
  }

  test.each(BACKENDS)("in a conversation on %s", async (backend) => {
    const chat = agent({ id: "chat", key: true, instructions: words(200), model: provider(() => words(40)) });
    const talk = async (troupe, turns) => {
      await troupe.host(chat);
      for (let turn = 0; turn < turns; turn++)
        await troupe.conversation(chat, "ann").send(`${words(20)} for ann${turn}@example.com`);
    };
    expect(await ratio(backend, talk)).toBeLessThanOrEqual(12);
  });

  test("in one tool loop", async () => {
    const loop = async (troupe, maxTurns) => {
      const model = provider(() => (model.calls.length < maxTurns ? calling(["read"]) : "Done."));
      const tools = [tool({ name: "read", run: () => words(60) })];
      await (await troupe.start(alone(agent({ id: "helper", model, tools, maxTurns })), "Go.")).output();
    };
    expect(await ratio("embedded", loop)).toBeLessThanOrEqual(12);
  });
});
