import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { agent, executor, groupChat, open, tool, workflow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect, onTestFinished, test } from "vitest";
import { modelServer } from "../support/model-servers.ts";
import { withLmdb } from "../support/storage.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { alone, runAgent, watchAgent } from "./support.ts";

const fileOf = (mediaType, content) => ({ type: "file", mediaType, data: Buffer.from(content) });
const PDF = fileOf("application/pdf", "%PDF-1.4 made up");
const WAV = fileOf("audio/wav", "RIFF made up");
const [pdf, wav] = [PDF, WAV].map(({ data }) => data.toString("base64"));
const pdfUrl = `data:application/pdf;base64,${pdf}`;

const giving = (result) => [tool({ name: "fetch", run: () => result })];
const FETCHING = { toolCalls: [{ name: "fetch" }] };

test.each([
  [
    "anthropic",
    "claude-sonnet-5-5",
    PDF,
    { type: "document", source: { type: "base64", media_type: PDF.mediaType, data: pdf } },
  ],
  ["openai", "gpt-6-sol", PDF, { type: "input_file", filename: "file.pdf", file_data: pdfUrl }],
  ["openai", "gpt-4o-mini", PDF, { type: "file", file: { filename: "file.pdf", file_data: pdfUrl } }],
  ["openai", "gpt-audio", WAV, { type: "input_audio", input_audio: { data: wav, format: "wav" } }],
  ["gemini", "gemini-3.8-flash", PDF, { inlineData: { mimeType: PDF.mediaType, data: pdf } }],
  ["gemini", "gemini-3.8-flash", WAV, { inlineData: { mimeType: WAV.mediaType, data: wav } }],
  ["mistral", "mistral-small-latest", PDF, { type: "document_url", document_url: pdfUrl }],
])("%s's %s gets a file as one, from a message and from a tool (%#)", async (provider, model, file, part) => {
  const server = await modelServer(provider, [FETCHING, "Read."]);
  const tools = giving([
    { type: "text", text: "Here." },
    { ...file, data: file.data.toString("base64") },
  ]);
  const { output } = await runAgent(
    { model, tools, cache: false },
    [{ type: "text", text: "Compare." }, file],
    server.settings,
  );

  expect([output, server.refusals]).toEqual(["Read.", []]);
  expect(server.requests.map(({ body }) => JSON.stringify(body).split(JSON.stringify(part)).length - 1)).toEqual([
    1, 2,
  ]);
});

test.each([
  ["anthropic", "claude-sonnet-5-5", WAV, "cannot take a file of type audio/wav"],
  ["openai", "gpt-5.3-codex", WAV, "cannot take a file of type audio/wav"],
  ["local", "local/qwen3", fileOf("application/zip", "PK"), "cannot take a file of type application/zip"],
  ["local", "local/qwen3", { ...PDF, data: "./report.pdf" }, "neither bytes nor base64"],
  ["local", "local/qwen3", fileOf("application/pdf", ""), "that is empty"],
  ["local", "local/qwen3", fileOf("text/csv", [0xe9]), "not UTF-8"],
  ["local", "local/qwen3", { type: "file", data: PDF.data }, "mediaType"],
])("%s's %s is not sent a file that it cannot take (%#)", async (provider, model, file, words) => {
  const server = await modelServer(provider, []);
  const { error } = await runAgent({ model }, [file], server.settings);
  expect(error).toMatchObject({ code: "INVALID_INPUT", message: expect.stringContaining(words) });
  expect(server.requests).toEqual([]);
});

test("such a file from a tool or an answered question is told of in words, and the others still go", async () => {
  const server = await modelServer("anthropic", [FETCHING, FETCHING, "Read."]);
  const earlier = [
    { role: "user", content: [WAV] },
    { role: "assistant", content: "Heard." },
    { role: "user", content: "Fetch." },
  ];
  const { output, ignored } = await watchAgent(
    { model: "claude-sonnet-5-5", tools: giving([WAV, PDF]) },
    earlier,
    server.settings,
  );

  expect([output, ignored]).toMatchObject([
    "Read.",
    [{ setting: "file", reason: expect.stringContaining("audio/wav") }],
  ]);
  const sent = JSON.stringify(server.requests[2].body);
  expect([sent.match(/audio\/wav was left out/g).length, sent.split(pdf).length - 1]).toEqual([3, 2]);
});

test("a model that turns out to have no eyes goes on without a tool's image", async () => {
  const blind = (body) => JSON.stringify(body).includes("image_url") && { status: 400, message: "No image input." };
  const server = await modelServer("local", (body, count) => blind(body) || (count ? "Blind." : FETCHING));
  const tools = giving(fileOf("image/png", "made up"));
  expect((await runAgent({ model: "local/qwen3", tools }, "Look.", server.settings)).output).toBe("Blind.");
});

test("a text file and a file's name pass the sanitizer, and a record that only looks like a part stays JSON", async () => {
  const listing = [{ type: "image", url: "https://example.com/a.png", title: "A" }];
  const model = scriptedModel([FETCHING, "Read."]);
  const text = fileOf("text/csv; charset=latin1", Buffer.from("Zoë,ada@example.com", "latin1"));
  await runAgent({ tools: giving(listing) }, [text, { ...PDF, filename: "For bo@example.com today" }], model.settings);
  expect(model.calls[1].messages).toMatchObject([
    { content: [{ type: "text", text: "Zoë,[EMAIL_1]" }, { filename: "For [EMAIL_2] today" }] },
    { role: "assistant" },
    { content: JSON.stringify(listing) },
  ]);
});

const LARGE = randomBytes(256 * 1024);

/** How often these bytes have the middle of `LARGE`. */
function copiesAmong(bytes) {
  const middle = LARGE.subarray(100_000, 100_016);
  let copies = 0;
  for (let at = bytes.indexOf(middle); at >= 0; at = bytes.indexOf(middle, at + 1)) copies++;
  return copies;
}

const copiesIn = ({ options }) => copiesAmong(readFileSync(join(options.data, "store.mdb")));

/** The kind of row that holds each copy. The file also has freed pages, such as those of a checkpoint that was replaced. */
const holdersIn = ({ options }) =>
  withLmdb(options, (db) => [...db.getRange()].flatMap(({ key, value }) => Array(copiesAmong(value)).fill(key[0])));

test.each([[LARGE], [new Uint8Array(LARGE)]])(
  "a file is stored once in a group chat, whose export has it whole (%#)",
  async (data) => {
    const store = newStore("embedded");
    const model = scriptedModel(() => "So.");
    const troupe = await store.client(model.settings);
    const chat = groupChat({ agents: ["ann", "bob"].map((id) => agent({ id })), maxTurns: 6 });
    const run = await troupe.start(chat, [{ ...PDF, data }]);
    await run.output();
    expect(model.calls.map(({ messages }) => LARGE.equals(messages[0].content[0].data))).toEqual(Array(6).fill(true));
    expect(copiesIn(store)).toBe(1);

    const other = await open({ data: ":memory:" });
    onTestFinished(() => other.close());
    const { messages } = await (await other.import(await run.export())).output();
    expect(LARGE.equals(messages[0].content[0].data)).toBe(true);
  },
);

test("a tool's file is stored once in a loop", async () => {
  const store = newStore("embedded");
  const troupe = await store.client(scriptedModel([FETCHING, FETCHING, FETCHING, "Read."]).settings);
  await (await troupe.start(alone(agent({ id: "a", tools: giving({ ...PDF, data: LARGE }) })), "Fetch.")).output();
  expect(copiesIn(store)).toBe(1);
});

test("the later turns of a conversation store its file no more", async () => {
  const store = newStore("embedded");
  const chat = agent({ id: "chat", key: "one" });
  const troupe = await store.node(chat, scriptedModel(() => "So.").settings);
  await troupe.call(chat, [{ ...PDF, data: LARGE }]);
  const first = await holdersIn(store);
  for (let n = 0; n < 15; n++) await troupe.call(chat, `Question ${n}`);
  await troupe.close();
  const last = await holdersIn(store);
  const isHistory = (kind) => kind !== "checkpoint";
  expect(first).not.toEqual([]);
  expect(last.filter(isHistory)).toEqual(first.filter(isHistory));
  // The actor's checkpoint may have one more.
  expect(last.length).toBeLessThanOrEqual(first.length + 1);
});

test.each(BACKENDS)("a file outlasts the pruning of the history that brought it, and a fork (%s)", async (backend) => {
  const model = scriptedModel(({ messages }) => (messages.length < 4 ? { toolCalls: [{ name: "sign" }] } : "Signed."));
  const signer = agent({ id: "signer", tools: [tool({ name: "sign", approve: true, run: () => "Done." })] });
  const pass = executor({ id: "pass", execute: (parts) => [{ type: "text", text: "Sign." }, ...parts] });
  const graph = workflow("sign").start(pass).edge(pass, signer).build();
  const troupe = await newStore(backend).node(graph, model.settings);
  const run = await troupe.start(graph, [{ ...PDF, data: LARGE }]);
  const approve = async (each) => each.answer((await each.settled()).questions[0].id, true);
  await run.settled();
  await expect.poll(async () => (await troupe.prune({ olderThanMs: 0 })).trimmed).toEqual([run.id]);
  await approve(run);
  await expect.poll(() => model.calls.length).toBe(2);

  const fork = await run.fork({ at: (await run.settled()).seq });
  for (const each of [run, fork]) await approve(each);
  expect([await run.output(), await fork.output()]).toEqual(["Signed.", "Signed."]);
  expect(model.calls.map(({ messages }) => LARGE.equals(messages[0].content[1].data))).toEqual(Array(4).fill(true));
});
