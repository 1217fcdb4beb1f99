import { CallToolResultSchema, CreateTaskResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { mcpHandler } from "troupe/server";
import { describe, expect, test } from "vitest";
import { BACKENDS } from "../support/stores.ts";
import { accept, connect, servers, textOf } from "./support.ts";
import { add, ask, slow } from "./tools.mjs";

const SURE = { question: "Sure?", schema: { type: "boolean" } };

/** Each revision's way with tasks, under the same names. */
async function taskClient(major, site, answer = undefined) {
  const { client, tasks } = await connect(major, site, { tasks: true, answer });
  if (major === 2) {
    return {
      begin: async (name, args = {}) => (await tasks.callTool({ name, arguments: args })).task.taskId,
      get: (id) => tasks.get(id),
      result: async (id) => (await tasks.waitFor(id)).result,
      cancel: (id) => tasks.cancel(id),
      tasks,
    };
  }
  const request = (name, args) => ({ method: "tools/call", params: { name, arguments: args, task: {} } });
  return {
    begin: async (name, args = {}) => (await client.request(request(name, args), CreateTaskResultSchema)).task.taskId,
    get: (id) => tasks.getTask(id),
    result: (id) => tasks.getTaskResult(id, CallToolResultSchema),
    cancel: (id) => tasks.cancelTask(id),
    tasks,
  };
}

describe.each([1, 2])("a task of a client of version %i", (major) => {
  test.each(BACKENDS)("outlives its client and its node, on %s", async (backend) => {
    const site = await servers({ backend });
    const id = await (await taskClient(major, { url: site.url })).begin("slow");
    const { id: runId } = await site.runThatIs("waiting");
    await site.troupe.close();

    const [, other] = site.nodes;
    const later = await taskClient(major, { url: `${other.http.url}/mcp` });
    expect(await later.get(id)).toMatchObject({ taskId: id, status: "working" });
    await other.run(runId).signal("go", "Gone.");
    expect(textOf(await later.result(id))).toBe("Gone.");
    expect(await later.get(id)).toMatchObject({ status: "completed" });
  });

  test("waits for someone else's answer if its client shows no forms, and can be cancelled", async () => {
    const site = await servers();
    const client = await taskClient(major, site);
    const id = await client.begin("ask", SURE);
    await site.runThatIs("waiting");
    expect(await client.get(id)).toMatchObject({ status: "working", statusMessage: "The run waits for an answer." });
    await client.cancel(id);
    await site.runThatIs("cancelled");
    expect(await client.get(id)).toMatchObject({ status: "cancelled" });
  });

  test("is reached by its own id alone, and only through a server of its tool", async () => {
    const site = await servers();
    const client = await taskClient(major, site, () => accept({ answer: true }));
    const id = await client.begin("ask", SURE);
    const behind = await site.runThatIs("waiting");
    const other = await site.troupe.start(ask, SURE);
    const handle = mcpHandler(site.troupe, { tools: [add, slow] });
    const elsewhere = await taskClient(major, { url: site.url, fetch: (...args) => handle(new Request(...args)) });

    for (const [asker, guess] of [
      [client, other.id],
      [client, behind.id],
      [client, behind.id.slice(4)],
      [client, ""],
      [elsewhere, id],
    ]) {
      const ways = [asker.get, asker.result, asker.cancel];
      if (major === 2) ways.push((taskId) => asker.tasks.update(taskId, { q1: accept({ answer: true }) }));
      for (const way of ways) await expect(way(guess)).rejects.toMatchObject({ code: -32602 });
    }
    for (const run of [behind, other]) expect((await run.settled()).questions).toHaveLength(1);
  });
});

test("version 2 answers a task's question, and gets a short run's result at once", async () => {
  const { begin, get, result, tasks } = await taskClient(2, await servers(), () => accept({}));
  const id = await begin("ask", SURE);
  await expect
    .poll(() => get(id))
    .toMatchObject({ status: "input_required", inputRequests: { q1: { params: { message: "Sure?" } } } });
  await expect(tasks.update(id, { q1: accept({ answer: "yes" }) })).rejects.toThrow(/INVALID_ANSWER/);
  for (const answer of [true, false]) await tasks.update(id, { q1: accept({ answer }) });
  expect((await result(id)).structuredContent).toEqual({ answer: true });

  // A busy machine may make any one run a long one.
  await expect
    .poll(() => tasks.callTool({ name: "math.add", arguments: { a: 1, b: 1 } }))
    .toMatchObject({ result: { structuredContent: { sum: 2 } } });
});

test("version 1 answers a task's question while it waits for the result", async () => {
  const { client, tasks } = await connect(1, await servers(), { answer: () => accept({ answer: true }) });
  await client.listTools();
  const messages = [];
  for await (const message of tasks.callToolStream({ name: "ask", arguments: SURE })) messages.push(message);
  expect(messages[0].type).toBe("taskCreated");
  expect(messages.at(-2).task.status).toBe("input_required");
  expect(messages.at(-1).result.structuredContent).toEqual({ answer: true });
});
