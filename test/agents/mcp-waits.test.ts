import { randomUUID } from "node:crypto";
import { InMemoryTaskMessageQueue, InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ElicitResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { agent, mcp } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { folderWith } from "../cli/support.ts";
import { FORM, text, WHO } from "../fixtures/mcp-2026-server.mjs";
import { modelServer } from "../support/model-servers.ts";
import { cli, ROOT, startCli } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";
import { overHttp } from "./mcp-over-http.ts";
import { alone, calling, resultsOf, serve, stepsOf, toolResults } from "./support.ts";

const program = (file) => ({ command: process.execPath, args: [`${ROOT}${file}`, "stdio"] });
const EVERYTHING = program("node_modules/@modelcontextprotocol/server-everything/dist/index.js");

/** Nodes on one store, whose agent makes the calls that a run's input lists, and sends their results. */
function nodesFor(server) {
  const store = newStore("embedded");
  const model = scriptedModel((call) =>
    call.messages.length === 1 ? calling(...JSON.parse(call.text)) : JSON.stringify(toolResults(call)),
  );
  const flow = alone(agent({ id: "helper", model: "m", tools: [mcp(server)], output: { type: "array" } }));
  return async () => {
    const troupe = await store.node(flow, { ...model.settings, sanitizer: false });
    return { troupe, start: (...calls) => troupe.start(flow, JSON.stringify(calls)) };
  };
}

async function questionsOf(run, count = 1) {
  await expect.poll(async () => (await run.status()).questions).toHaveLength(count);
  return (await run.status()).questions;
}

const isAsleep = (run) => expect.poll(async () => (await run.status()).waiting).toMatchObject([{ kind: "timer" }]);

describe("a server of 2026-07-28", () => {
  test.each(["stdio", "HTTP"])("gives structured results and asks questions over %s", async (transport) => {
    const server =
      transport === "HTTP" ? { url: (await overHttp()).url } : program("test/fixtures/mcp-2026-server.mjs");
    const answers = [{ name: "Ada" }, null];
    const calls = [["weather"], ["repeated"], ["region", { region: "north" }], ["greet"], ["greet"], ["stall"]];
    const results = await resultsOf([mcp(server)], calls, { answer: () => answers.shift() });
    expect(results.toSpliced(3, 2)).toEqual([
      'It is mild.\n{"celsius":12}',
      '{ "celsius": 12 }',
      "north",
      expect.stringMatching(/^Error.*did not finish the call/),
    ]);
    expect(results.slice(3, 5).sort()).toEqual(["Hello, Ada.", "Hello, decline."]);
  });

  test("has its task awaited across a restart, an outage and a question, and begins it once", async () => {
    const { url, jobs, outage } = await overHttp();
    const open = nodesFor({ name: "s", url });
    const first = await open();
    const started = await first.start(["s__job"]);
    await isAsleep(started);
    await first.troupe.close({ graceMs: 0 });

    const answered = jobs[0].requireInput({ who: WHO });
    const run = (await open()).troupe.run(started.id);
    const [{ id, question }] = await questionsOf(run);
    expect(question).toEqual({ kind: "input", text: "Who?", server: "s", tool: "job", args: {} });
    await expect(run.answer(id, { name: 7 })).rejects.toThrow(/name/);
    outage.requests = 1;
    await run.answer(id, { name: "Ada" });
    await jobs[0].complete(text((await answered).who.content.name));
    expect([await run.output(), jobs.length]).toEqual([["Ada"], 1]);
  });

  test("has the model told of a task that failed or that it forgot, which is not begun again", async () => {
    const { url, jobs, store } = await overHttp();
    const { start } = await nodesFor({ url })();
    const failing = await start(["job"]);
    await isAsleep(failing);
    await jobs[0].fail({ code: -32603, message: "out of ink" });
    expect(await failing.output()).toEqual([expect.stringMatching(/^Error.*task failed: out of ink/)]);
    const forgotten = await start(["job"]);
    await isAsleep(forgotten);
    store.close();
    expect([await forgotten.output(), jobs.length]).toEqual([[expect.stringMatching(/may or may not/)], 2]);
  });

  test("has its task cancelled with the run", async () => {
    const { url, jobs } = await overHttp();
    const run = await (await nodesFor({ url })()).start(["job"]);
    await isAsleep(run);
    expect(jobs[0].signal.aborted).toBe(false);
    await run.cancel();
    await expect.poll(() => jobs[0].signal.aborted).toBe(true);
  });

  test.each(["its own", "after a restart", "an inner agent's", "for a run that is cancelled"])(
    "has its task cancelled with a keyed agent's turn: %s",
    async (variant) => {
      const { url, jobs } = await overHttp();
      const calls = (...call) => ({ offline: true, generate: () => calling(call) });
      const worker = { model: calls("job"), tools: [mcp({ url })] };
      const outer = { model: calls("inner", { input: "Go." }), tools: [agent({ id: "inner", ...worker })] };
      const chat = agent({ id: "chat", key: "ann", ...(variant === "an inner agent's" ? outer : worker) });
      const store = newStore("embedded");
      let troupe = await store.node(chat);
      const run = await troupe.start(alone(chat), "Go.");
      await expect.poll(() => jobs).toHaveLength(1);
      // With a question open, nothing asks the server about the task.
      jobs[0].requireInput({ who: WHO }).catch(() => undefined);
      await questionsOf(run);
      if (variant === "after a restart") {
        await troupe.close({ graceMs: 0 });
        troupe = await store.node(chat);
      }
      expect(jobs[0].signal.aborted).toBe(false);
      await (variant.startsWith("for a run") ? run.cancel() : troupe.conversation(chat, "ann").stop());
      await expect.poll(() => jobs[0].signal.aborted).toBe(true);
    },
  );

  test("on stdio has its task watched by the node that began it, if another might wake the run", async () => {
    const open = nodesFor(program("test/fixtures/mcp-2026-server.mjs"));
    const [{ start }] = [await open(), await open()];
    const run = await start(["brief"]);
    expect(await run.output()).toEqual(["1"]);
    expect(await stepsOf(run)).toEqual(["mcp:mcp", "model", "brief", "model"]);
  });
});

describe("a server of 2025-11-25 over HTTP", () => {
  /** Its tasks belong to their sessions. `jobs` gets a way to ask and to end for each. */
  async function olderServer() {
    const [sessions, jobs, greeted] = [new Map(), [], []];
    const stores = { taskStore: new InMemoryTaskStore(), taskMessageQueue: new InMemoryTaskMessageQueue() };
    onTestFinished(() => stores.taskStore.cleanup());
    async function open() {
      const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
      const server = new McpServer({ name: "older", version: "1" }, { capabilities, ...stores });
      server.registerTool("greet", { inputSchema: { word: z.string() } }, async ({ word }, { sendRequest }) => {
        greeted.push(word);
        const params = { message: `${word} whom?`, requestedSchema: FORM };
        return text(`${word}, ${(await sendRequest({ ...WHO, params }, ElicitResultSchema)).content.name}.`);
      });
      server.experimental.tasks.registerToolTask(
        "job",
        { inputSchema: {}, execution: { taskSupport: "required" } },
        {
          async createTask(_, { taskStore, sendRequest }) {
            const task = await taskStore.createTask({ pollInterval: 100 });
            const { taskId } = task;
            jobs.push({
              async ask() {
                await stores.taskStore.updateTaskStatus(taskId, "input_required");
                return sendRequest(WHO, ElicitResultSchema, { relatedTask: { taskId } });
              },
              status: async () => (await stores.taskStore.getTask(taskId)).status,
              end: (result) => stores.taskStore.storeTaskResult(taskId, "completed", result),
            });
            return { task };
          },
        },
      );
      const transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, transport),
        onsessionclosed: (id) => void sessions.delete(id),
      });
      await server.connect(transport);
      return transport;
    }
    const { url } = await serve(async (request, response) => {
      const id = request.headers["mcp-session-id"];
      const transport = id ? sessions.get(id) : await open();
      if (!transport) return response.writeHead(404).end();
      await transport.handleRequest(request, response, request.body ? JSON.parse(request.body) : undefined);
    });
    return { url, sessions, jobs, greeted };
  }

  test("has its task taken up in its own session after a restart, and that closed at its end", async () => {
    const { url, jobs, sessions } = await olderServer();
    const open = nodesFor({ url });
    const first = await open();
    const started = await first.start(["job"]);
    await isAsleep(started);
    await first.troupe.close({ graceMs: 0 });

    const answered = jobs[0].ask();
    const { troupe } = await open();
    const run = troupe.run(started.id);
    await run.answer((await questionsOf(run))[0].id, { name: "Ada" });
    await jobs[0].end(text((await answered).content.name));
    expect([await run.output(), jobs.length]).toEqual([["Ada"], 1]);
    await troupe.close();
    expect(sessions.size).toBe(0);
  });

  test("has its task cancelled with the run, and that task's session closed", async () => {
    const { url, jobs, sessions } = await olderServer();
    const run = await (await nodesFor({ url })()).start(["job"]);
    await isAsleep(run);
    await run.cancel();
    await expect.poll(async () => [await jobs[0].status(), sessions.size]).toEqual(["cancelled", 1]);
  });

  test("asks each run its own question, and is called again only if the node has gone", async () => {
    const { url, greeted } = await olderServer();
    const open = nodesFor({ url });
    const first = await open();
    const runs = await Promise.all(["Hello", "Bye"].map((word) => first.start(["greet", { word }])));
    const [[hello], [bye]] = await Promise.all(runs.map((run) => questionsOf(run)));
    expect([hello.question.text, bye.question.text]).toEqual(["Hello whom?", "Bye whom?"]);
    await runs[0].answer(hello.id, { name: "Ada" });
    expect(await runs[0].output()).toEqual(["Hello, Ada."]);
    await first.troupe.close({ graceMs: 0 });

    const run = (await open()).troupe.run(runs[1].id);
    await run.answer(bye.id, { name: "Bo" });
    expect([await run.output(), greeted.sort()]).toEqual([["Bye, Bo."], ["Bye", "Bye", "Hello"]]);
  });
});

describe("server-everything", () => {
  test("has progress extend a call, and has questions that come together told apart", async () => {
    let troupe, start, duration;
    // The server must also start within the limit, which the long call then outlasts by a third.
    await withEnoughTime(3000, async (timeoutMs) => {
      ({ troupe, start } = await nodesFor({ ...EVERYTHING, timeoutMs })());
      duration = timeoutMs / 750;
      const { error } = await (await start(["echo", { message: "ready" }])).result();
      if (/timed out/.test(error?.message)) return TOO_SLOW;
    });
    const long = await start(["trigger-long-running-operation", { duration, steps: 16 }]);
    for await (const { name, data } of long.events()) {
      if (name !== "mcp.progress") continue;
      expect(data).toMatchObject({ tool: "trigger-long-running-operation", total: 16 });
      break;
    }
    const pages = ["one", "two"];
    const visit = (page) => ["trigger-url-elicitation", { url: `https://example.com/${page}` }];
    const runs = await Promise.all(pages.map((page) => start(visit(page))));
    for (const [index, run] of runs.entries()) {
      const [{ id, question }] = await questionsOf(run);
      expect(question.url).toBe(`https://example.com/${pages[index]}`);
      await run.answer(id, index === 0);
    }
    expect(await Promise.all([long, ...runs].map((run) => run.output()))).toEqual([
      [expect.stringMatching(/operation completed/)],
      [expect.stringMatching(/"accept"/)],
      [expect.stringMatching(/"decline"/)],
    ]);
    await troupe.close();
  });

  test(
    "has its task begun again after each end of the node, and its question asked once",
    { tags: "slow" },
    async () => {
      const research = calling(["simulate-research-query", { topic: "python", ambiguous: true }]);
      const model = await modelServer("local", ({ messages }) =>
        messages.length === 1 ? research : messages.at(-1).content,
      );
      const cwd = folderWith({
        "flow.mjs": `import { agent, mcp, workflow } from "troupe";
        const tools = [mcp(${JSON.stringify(EVERYTHING)})];
        export default workflow("w").start(agent({ id: "a", model: "local/m", tools })).build();`,
      });
      const store = newStore("embedded");
      const flags = [...store.flags, "--local-url", model.url, "--json"];
      const killed = startCli(["run", "flow.mjs", "--input", '"go"', "--id", "research", ...flags], { cwd });
      const run = (await store.client()).run("research");
      await expect.poll(async () => (await run.status().catch(() => ({}))).waiting).toMatchObject([{ kind: "timer" }]);
      await killed.kill();

      const resume = async () => JSON.parse((await cli(["resume", "research", ...flags], { cwd })).stdout);
      const { questions } = await resume();
      await run.answer(questions[0].id, { interpretation: "snake" });
      expect((await resume()).output).toContain("Research Report: python (snake)");
      expect(model.requests).toHaveLength(2);
    },
  );
});
