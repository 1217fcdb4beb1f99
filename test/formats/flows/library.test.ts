import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cancelFlow, load, pauseFlow, resumeFlow, runFlow } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { folderWith } from "../../cli/support.ts";
import { BACKENDS, newStore, temporaryFolder } from "../../support/stores.ts";
import { edges, node, probe, problemsOf, run, saved, set } from "./support.ts";

const kinds = (events) => events.map(({ kind }) => kind);

describe("runFlow", () => {
  function greeting(options = {}) {
    const [calls, events] = [[], []];
    function greet({ name }, { executionId, nodeId, log }) {
      calls.push([executionId, nodeId]);
      log("greeting");
      return { text: `Hello, ${name}` };
    }
    const flow = {
      flow: "greet",
      nodes: [{ id: "hi", use: "mine.greet", with: { name: "{{ input }}" } }, node("no"), node("bad", { fail: true })],
      edges: edges("hi no fail"),
    };
    const adapters = [{ name: "mine", actions: { greet } }, probe];
    return {
      calls,
      events,
      handle: runFlow(flow, { id: "g1", input: "you", adapters, onEvent: (each) => events.push(each), ...options }),
    };
  }

  test.each(["memory", ...BACKENDS])(
    "paused by its id before the first event, it waits, and then tells all in order (%s)",
    async (backend) => {
      const { calls, events, handle } = greeting(backend === "memory" ? {} : newStore(backend).options);
      expect(events).toEqual([]);
      expect(await pauseFlow("g1")).toBe(true);
      await expect.poll(() => kinds(events)).toEqual(["started", "paused"]);
      expect(calls).toEqual([]);

      await resumeFlow("g1");
      expect(await handle).toMatchObject({ execution_id: "g1", status: "failed", succeeded: 1, failed: 1, skipped: 1 });
      const common = { execution_id: "g1", at: expect.stringMatching(/^\d{4}-.*Z$/) };
      expect(events).toEqual(
        [
          { kind: "started" },
          { kind: "paused" },
          { kind: "resumed" },
          { kind: "node_started", node_id: "hi", iteration: 0 },
          { kind: "node_log", node_id: "hi", stream: "stdout", line: "greeting" },
          { kind: "node_succeeded", node_id: "hi", iteration: 0, output: { text: "Hello, you" } },
          { kind: "node_skipped", node_id: "no", iteration: 0, reason: "No edge to it fired." },
          { kind: "node_started", node_id: "bad", iteration: 0 },
          { kind: "node_failed", node_id: "bad", iteration: 0, error: "It broke.", code: "BROKEN" },
          { kind: "done", status: "failed" },
        ].map((event) => ({ ...common, ...event })),
      );
      expect(calls).toEqual([["g1", "hi"]]);
      expect(await pauseFlow("g1")).toBe(false);
    },
  );

  test.each([
    ["its id", () => [greeting(), cancelFlow("g1")][0]],
    ["a call for all", () => [greeting(), cancelFlow()][0]],
    ["its signal", () => greeting({ signal: AbortSignal.abort() })],
  ])("cancelled at once by %s, it runs nothing", async (_, begin) => {
    const { calls, events, handle } = begin();
    expect(await handle).toMatchObject({ status: "cancelled", succeeded: 0 });
    expect([kinds(events), calls]).toEqual([["started", "done"], []]);
  });

  test("it can be heard as an emitter is", async () => {
    const { handle } = greeting();
    const heard = [];
    const hear = ({ kind, node_id }) => heard.push(`${kind} ${node_id}`);
    handle.once("node_started", hear).on("event", hear).off("event", hear);
    expect(await once(handle, "done")).toMatchObject([{ status: "failed" }]);
    expect(heard).toEqual(["node_started hi"]);
    await handle;
  });

  test("a judge that is none is refused before anything runs", () => {
    expect(() => greeting({ confirm: "yes" })).toThrow("confirm must be a boolean or a function");
  });

  test("left alone it never pauses, and can be iterated late", async () => {
    const { handle, events } = greeting();
    const failures = [];
    await handle.on("node_failed", ({ node_id }) => failures.push(node_id)).result();
    const iterated = [];
    for await (const event of handle) iterated.push(event);
    expect(iterated).toEqual(events);
    expect(kinds(events).slice(0, 2)).toEqual(["started", "node_started"]);
    expect(failures).toEqual(["bad"]);
  });

  test("a pause lets the node in flight finish, and a cancel interrupts one", async () => {
    const signals = [];
    const adapters = {
      slow: { pause: () => void handle.pause(), hang: (_, { signal }) => new Promise(() => signals.push(signal)) },
    };
    const nodes = [
      { id: "a", use: "slow.pause" },
      { id: "wait", use: "utility.sleep", with: { ms: 20 } },
      { id: "b", use: "slow.hang" },
    ];
    const handle = runFlow({ flow: "slow", nodes }, { adapters });
    for await (const { kind } of handle) if (kind === "paused") break;
    expect(signals).toEqual([]);
    await handle.resume();
    await expect.poll(() => signals.length).toBe(1);
    await handle.cancel();
    expect([(await handle).status, signals[0].aborted]).toEqual(["cancelled", true]);
  });

  test("it takes a path, text, data or a loaded workflow, and refuses a faulty one", async () => {
    const text = "flow: one\nnodes: [{ id: a, use: probe.echo, with: { n: 1 } }]\n";
    for (const flow of [text, saved(text), await load(saved(text), { adapters: [probe] })])
      expect((await runFlow(flow, { adapters: [probe] })).output).toEqual({ n: 1 });
    await expect(runFlow(text).result()).rejects.toMatchObject({ code: "INVALID_FILE", problems: [{ line: 2 }] });
  });

  test("a listener that throws cancels the run and rejects the result", async () => {
    const onEvent = () => JSON.parse("{");
    await expect(run({ nodes: [node("a")] }, { onEvent })).rejects.toThrow(SyntaxError);
  });
});

describe("destructive actions", () => {
  const flow = { flow: "remove", nodes: [{ id: "rm", use: "fs.delete-file", with: { path: "old.txt" } }] };

  test.each([
    ["nobody to ask", {}, "failed"],
    ["a no", { confirm: () => false }, "failed"],
    ["a yes", { confirm: async ({ action }) => action.includes("old.txt") }, "done"],
    ["leave given beforehand", { yes: true }, "done"],
  ])("with %s", async (_, options, status) => {
    const workspace = folderWith({ "old.txt": "" });
    expect((await run(flow, { workspace, ...options })).status).toBe(status);
    expect(existsSync(join(workspace, "old.txt"))).toBe(status === "failed");
  });

  test("a resume confirms nothing; an answer does, also to a run that another client began", async () => {
    const [workspace, store] = [folderWith({ "old.txt": "" }), newStore("embedded")];
    const first = await store.client();
    await (await first.start(await load(saved(flow)), undefined, { id: "r", options: { workspace } })).settled();
    await first.close();

    const handle = runFlow(flow, { id: "r", confirm: true, ...store.options });
    for await (const event of handle) {
      if (event.kind !== "awaiting_confirmation") continue;
      await handle.resume();
      expect(existsSync(join(workspace, "old.txt"))).toBe(true);
      await handle.answer(event.question_id, true);
    }
    expect(existsSync(join(workspace, "old.txt"))).toBe(false);
  });

  test("a refusal is not asked again by a retry", async () => {
    const retrying = { nodes: [{ ...flow.nodes[0], retry: 2 }], subflows: [{ id: "unit", nodes: ["rm"], retry: 2 }] };
    const { events, error } = await run(retrying, { workspace: folderWith({ "old.txt": "" }) });
    expect([kinds(events).filter((kind) => kind === "awaiting_confirmation").length, error.code]).toEqual([
      1,
      "ACTION_REFUSED",
    ]);
  });
});

test("a staged turn changes nothing until it is settled", async () => {
  const workspace = temporaryFolder();
  const write = { name: "fs__write-file", arguments: { path: "new.txt", content: "text" } };
  const model = scriptedModel([{ toolCalls: [write] }, "Done."]);
  const nodes = [{ id: "code", use: "ai.generate", with: { prompt: "Write.", tools: ["fs"] } }];
  const [events, tokens] = [[], []];
  const sinks = { onEvent: (each) => events.push(each), onToken: ({ delta }) => tokens.push(delta) };
  const handle = runFlow(
    { flow: "code", nodes },
    { workspace, stage: true, data: temporaryFolder(), ...sinks, ...model.settings },
  );
  expect((await handle).edits).toMatchObject([{ path: "new.txt", status: "pending" }]);
  expect(kinds(events)).toEqual(["started", "node_started", "ai_invocation", "tool_call", "node_succeeded", "done"]);
  expect(tokens.join("")).toBe("Done.");
  expect(existsSync(join(workspace, "new.txt"))).toBe(false);
  await handle.settle({ apply: true });
  expect(readFileSync(join(workspace, "new.txt"), "utf8")).toBe("text");
});

test("the workspace is the run's, or else the file's, or else the node's, which binds the others", async () => {
  const file = saved({ workspace: ".", nodes: [{ id: "a", use: "fs.read-file", with: { path: "x" } }] });
  writeFileSync(join(file, "../x"), "beside the file");
  expect((await run(file)).output.content).toBe("beside the file");
  expect((await run(file, { workspace: folderWith({ x: "the run's" }) })).output.content).toBe("the run's");
  const troupe = await newStore("embedded").client({ workspace: folderWith({ x: "the node's" }) });
  expect((await run(file, { troupe })).error.code).toBe("OUTSIDE_WORKSPACE");
  expect(
    (await run({ nodes: [{ id: "a", use: "fs.read-file", with: { path: "x" } }] }, { troupe })).output.content,
  ).toBe("the node's");
});

describe("working memory", () => {
  const counter = { nodes: [set("add", "n", "{{ (memory.n ?? 0) + 1 }}")], output: "{{ memory.n }}" };

  test.each(BACKENDS)("lasts under its name, and otherwise belongs to the run, on %s", async (backend) => {
    const { options } = newStore(backend);
    const outputs = [];
    for (const memory of ["a/b é", "a/b é", "other", undefined, undefined])
      outputs.push((await run(counter, { ...options, memory })).output);
    expect(outputs).toEqual([1, 2, 1, 1, 1]);
    expect((await run({ ...counter, memory: "other" }, options)).output).toBe(2);
  });

  test("under a name it holds more than one of the server's messages can", { tags: "slow" }, async () => {
    const options = { ...newStore("nats").options, memory: "big" };
    const write = (size) =>
      run({ nodes: [set("a", "text", "{{ input }}")], output: 1 }, { ...options, input: "x".repeat(size) });
    expect([(await write(2e5)).status, (await write(2e6)).status]).toEqual(["done", "done"]);
    expect((await run({ nodes: [node("a")], output: "{{ $length(memory.text) }}" }, options)).output).toBe(2e6);
  });

  test("can be the caller's own Map or object", async () => {
    const [map, object] = [new Map([["n", 4]]), {}];
    for (const memory of [map, map, object]) await run(counter, { memory });
    expect([map.get("n"), object]).toEqual([6, { n: 1 }]);
  });

  test("takes any key as a key", async () => {
    const flow = {
      nodes: [set("a", "__proto__", { x: 1 }), set("b", "constructor", 2)],
      output: "{{ $keys(memory) }}",
    };
    expect((await run(flow)).output).toEqual(["__proto__", "constructor"]);
  });

  test("is written only by a node that succeeded", async () => {
    const remember = { name: "utility__set-variable", arguments: { key: "seen", value: 1 } };
    const flow = {
      nodes: [{ id: "a", use: "ai.generate", with: { prompt: "Go.", tools: ["utility.set-variable"] } }, node("b")],
      edges: edges("a b always"),
      output: "{{ memory }}",
    };
    const after = async (last) => (await run(flow, scriptedModel([{ toolCalls: [remember] }, last]).settings)).output;
    expect([await after("Fine."), await after(new Error("No."))]).toEqual([{ seen: 1 }, {}]);
  });
});

describe("the review gate", () => {
  const THRESHOLDS = { suppressBelow: 0.3, reviewLow: 0.4, reviewHigh: 0.8, autoApproveAbove: 0.87 };
  const gated = (gate) => ({
    nodes: [
      { id: "draft", use: "ai.generate", ...gate, with: { prompt: "Reply.", ...gate.with } },
      node("send", { text: "{{ draft.text }}" }),
      node("fallback", { draft: "{{ draft }}" }),
    ],
    edges: edges("draft send", "draft fallback fail"),
  });
  const saying = (confidence, escalate = false) =>
    scriptedModel([{ json: { primary_output: "Dear reader", confidence, confidence_type: "verbalized", escalate } }]);

  test.each([
    [0.9, false, undefined, "auto_approve", "draft send -fallback"],
    [0.9, true, () => true, "human_review", "draft send -fallback"],
    [0.87, false, () => false, "human_review", "!draft -send fallback"],
    [0.5, false, undefined, "human_review", "!draft -send fallback"],
    [0.2, true, () => true, "suppress", "!draft -send fallback"],
  ])("confidence %d, escalate %s", async (confidence, escalate, review, decision, trace) => {
    const model = saying(confidence, escalate);
    const result = await run(gated({ with: { contract: true, ...THRESHOLDS } }), { ...model.settings, review });
    expect(result.trace).toBe(trace);
    expect(result.events.find(({ kind }) => kind === "ai_routing_decision")).toMatchObject({
      node_id: "draft",
      decision,
      confidence,
    });
    expect(JSON.stringify(result.output).includes("Dear reader")).toBe(trace.startsWith("draft"));
    expect(JSON.stringify(model.calls)).not.toContain("0.87");
  });

  test("a review has its events in order", async () => {
    const { events } = await run(gated({ review: { ...THRESHOLDS, contractVersion: "2" } }), {
      ...saying(0.5).settings,
      review: () => true,
    });
    expect(events.slice(2, 7)).toMatchObject([
      { kind: "ai_invocation", input: "Reply.", contract_version: "2" },
      { kind: "ai_routing_decision" },
      {
        kind: "ai_review_required",
        primary_output: "Dear reader",
        confidence: 0.5,
        reasoning: null,
        question_id: "q1",
      },
      { kind: "ai_review_resolved", approved: true },
      { kind: "node_succeeded" },
    ]);
  });

  test("a reply that breaks the contract fails the node", async () => {
    expect((await run(gated({ review: true }), saying(7).settings)).trace).toBe("!draft -send fallback");
  });

  test.each([
    [{ review: { suppressBelow: 0.9, autoApproveAbove: 0.5 } }, "suppressBelow <= reviewLow"],
    [{ with: { contract: true, autoAproveAbove: 0.5 } }, 'Did you mean "autoApproveAbove"?'],
    [{ use: "probe.echo", review: true }, "no review gate"],
  ])("%j is refused", async (gate, problem) =>
    expect(await problemsOf(gated(gate))).toEqual([expect.stringContaining(problem)]),
  );
});

test("ai.plan has a faulty draft mended, and runs nothing", async () => {
  const workspace = temporaryFolder();
  const draft = (use) => `flow: d\nnodes:\n  - { id: w, use: ${use}, with: { path: x, content: y } }\n`;
  const model = scriptedModel([draft("fs.write"), draft("fs.write-file")]);
  const result = await run(
    { nodes: [{ id: "p", use: "ai.plan", with: { prompt: "Write x." } }] },
    { workspace, ...model.settings },
  );
  expect(result.output).toEqual({ text: draft("fs.write-file") });
  expect(model.calls[1].text).toContain('draft:3:19: Unknown action "fs.write"');
  expect(JSON.stringify(model.calls[0].messages)).toContain("probe.echo");
  expect(existsSync(join(workspace, "x"))).toBe(false);
});

test("a utility.cron node starts runs on a node that hosts the flow", async () => {
  const flow = await load(saved({ nodes: [{ id: "tick", use: "utility.cron", with: { expression: "* * * * * *" } }] }));
  const troupe = await newStore("embedded").node(flow);
  await expect.poll(async () => (await troupe.runs({ workflow: "test", status: "done" })).length).toBeGreaterThan(0);
});
