import { agent, executor, workflow } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { newStore } from "../support/stores.ts";
import { alone, play, stepsOf } from "./support.ts";

describe("validate", () => {
  const refuse = () => Promise.reject(new Error("Say please."));
  test.each([
    ["a RegExp", /^yes/g, "no", "yes", /must match the pattern \/\^yes/],
    ["RE2 text", { contains: ["(?i)^YES", "🎉"] }, "yes", "yes 🎉", /must match the pattern 🎉/],
    ["patterns to reject", { rejectPatterns: ["(?i)as an ai"] }, "As an AI", "Sure", /must not match/],
    ["a Standard Schema", z.array(z.number()), '["1"]', "[1]", /0: .*number/],
    ["a JSON Schema", { schema: { type: "array", minItems: 1 } }, "[]", "[1]", /fewer than 1/],
    ["a function's reason", (text) => text.length < 3 || "Too long.", "long", "ok", /Too long\./],
    ["a function's false", async (text) => text === "ok", "no", "ok", /did not pass/],
    ["a function's error", { check: (text) => (text === "ok" ? undefined : refuse()) }, "no", "ok", /Say please\./],
    ["a bare JSON Schema", { type: "array" }, "{}", "[]", /must be array/],
    ["a count of retries", { contains: [/a/], retries: 1 }, "b", "a", /must match/],
    ["a list", [/a/, (text) => text.includes("b")], "a", "ab", /did not pass/],
  ])("%s retries with feedback", async (_, validate, bad, good, feedback) => {
    const run = play({ validate }, [bad, good]);
    expect(await run.output()).toBe(good);
    expect(run.calls[1].messages.slice(1)).toMatchObject([
      { role: "assistant", content: bad },
      { role: "user", content: expect.stringMatching(feedback) },
    ]);
    expect((await run.history()).filter(({ name }) => name === "reply.rejected")).toHaveLength(1);
  });

  test("a function gets the checked value", async () => {
    const options = { output: z.object({ n: z.number() }), validate: ({ n }) => n > 1 };
    expect(await play(options, ['{"n":1}', '{"n":2}']).output()).toEqual({ n: 2 });
  });

  test("attempts counts the first", async () => {
    const run = play({ validate: { contains: /x/, attempts: 2 } }, () => "no");
    expect((await run.result()).error.code).toBe("VALIDATION_FAILED");
    expect(run.calls).toHaveLength(2);
  });

  test("a pattern given as text takes linear time", async () => {
    const reply = `${"a".repeat(50_000)}!`;
    expect(await play({ validate: { rejectPatterns: "^(a+)+$" } }, [reply]).output()).toBe(reply);
  });

  test("a judge sees only replies that pass the free checks, and its tokens count", async () => {
    const usage = { inputTokens: 10, outputTokens: 1 };
    const say = (...texts) => texts.map((text) => ({ text, usage }));
    const validate = { contains: /!/, judge: { criteria: "It is polite.", model: "large" } };
    const run = play({ validate }, { small: say("flat", "Go!", "Please!"), large: say("INVALID: rude", "VALID") });
    expect(await run.result()).toMatchObject({ output: "Please!", usage: { inputTokens: 50, outputTokens: 5 } });
    expect((await stepsOf(run)).join(" ")).toBe("model validate model validate judge model validate judge");
    expect(run.calls[2].text).toMatch(/It is polite\.[^]*hello[^]*Go!/);
    expect(run.calls[3].text).toMatch(/not accepted\. rude/);
  });

  test.each([
    [{ judge: "Polite." }, "small"],
    [{ judge: { criteria: "Polite.", model: "large" } }, "large"],
  ])("%j asks the model %s", async (validate, model) => {
    const run = play({ validate }, ["text", "VALID"]);
    await run.output();
    expect(run.calls[1]).toMatchObject({ model, text: expect.stringContaining("Criteria:\nPolite.") });
  });

  test.each([
    ["VALID", true],
    ["**Valid.** It is polite.", true],
    ["VALID\nAll met.", true],
    ["not valid", false],
    ["Validation failed", false],
    ["VALID or INVALID is hard to say", false],
    ["Valid? No.", false],
    ["invalid", false],
    ["", false],
  ])("a judge's %j passes: %s", async (verdict, passes) => {
    const { status } = await play({ validate: { judge: "Polite.", attempts: 1 } }, ["text", verdict]).result();
    expect(status).toBe(passes ? "done" : "failed");
  });
});

describe("the review gate", () => {
  const review = {
    suppressBelow: 0.31,
    reviewLow: 0.42,
    reviewHigh: 0.73,
    autoApproveAbove: 0.84,
    contractVersion: "v2",
  };
  const verdict = (confidence, more = {}) => ({
    json: { primary_output: "refund", confidence, confidence_type: "verbalized", escalate: false, ...more },
  });
  const events = async (run) =>
    (await run.history()).filter(({ type }) => type === "custom").map(({ name, data }) => [name, data]);

  test.each([
    [1, false, "auto_approve"],
    [0.841, false, "auto_approve"],
    [0.99, true, "human_review"],
    [0.84, false, "human_review"],
    [0.73, false, "human_review"],
    [0.42, false, "human_review"],
    [0.31, false, "human_review"],
    [0.309, false, "suppress"],
    [0, true, "suppress"],
  ])("confidence %d with escalate %s is %s", async (confidence, escalate, decision) => {
    const run = play({ review }, [verdict(confidence, { escalate })]);
    expect(await run.settled()).toMatchObject(
      {
        auto_approve: { status: "done", output: "refund" },
        human_review: {
          status: "waiting",
          outputs: [],
          questions: [{ question: { primary_output: "refund", confidence } }],
        },
        suppress: { status: "failed", outputs: [], error: { code: "REVIEW_SUPPRESSED" } },
      }[decision],
    );
    expect((await events(run))[0]).toMatchObject([
      "ai_routing_decision",
      { decision, confidence, contract_version: "v2" },
    ]);
    expect(JSON.stringify(run.calls)).not.toMatch(/0\.(31|42|73|84)/);
    expect(run.calls[0].messages[0].content).toContain(JSON.stringify(run.calls[0].output));
  });

  test.each([true, false])("its question survives a crash, and is answered %s", async (approved) => {
    const run = play({ review }, [verdict(0.5, { reasoning: "unsure" })]);
    const { questions } = await run.settled();
    run.crash();
    await run.answer(questions[0].id, approved);
    expect(await run.result()).toMatchObject(approved ? { output: "refund" } : { error: { code: "REVIEW_REJECTED" } });
    expect((await events(run)).slice(1)).toEqual([
      ["ai_review_required", { primary_output: "refund", confidence: 0.5, reasoning: "unsure" }],
      ["ai_review_resolved", { approved }],
    ]);
    expect(run.calls).toHaveLength(1);
  });

  test.each([[{ review: false }], [{ options: { review: false } }]])(
    "with %j it falls back, and never approves",
    async (off) => {
      const outcome = (confidence) =>
        play({ review: { ...review, fallback: "manual" } }, [verdict(confidence)], off).settled();
      expect(await outcome(0.5)).toMatchObject({ status: "done", output: "manual" });
      expect(await outcome(0.1)).toMatchObject({ output: "manual" });
      expect(await outcome(0.9)).toMatchObject({ output: "refund" });
    },
  );

  test("without a fallback value, the error edge is the fallback", async () => {
    const triage = agent({ id: "triage", model: "m", review });
    const queue = executor({ id: "queue", execute: (failure) => failure });
    const flow = workflow("w").start(triage).edge(triage, queue, { on: "error" }).build();
    const output = await simulate(flow, "ticket", {
      ...scriptedModel([verdict(0.5)]).settings,
      review: false,
    }).output();
    expect(output).toMatchObject({ error: { code: "REVIEW_UNAVAILABLE" }, message: "ticket" });
    expect(JSON.stringify(output)).not.toContain("refund");
  });

  test("a review that nobody gives in time approves nothing", async () => {
    const { error } = await play({ review: { timeoutMs: 60_000 } }, [verdict(0.6)]).result();
    expect(error.code).toBe("REVIEW_UNAVAILABLE");
  });

  test.each([
    [{ confidence: 1.2 }],
    [{ confidence: "0.9" }],
    [{ escalate: undefined }],
    [{ confidence_type: "calibrated" }],
  ])("a reply with %o breaks the contract, and fails with no fallback", async (fault) => {
    const run = play({ review: { confidenceType: "verbalized", fallback: "x" } }, () => verdict(1, fault));
    expect((await run.result()).error.code).toBe("VALIDATION_FAILED");
  });

  test("a model slower than maxInferenceMs fails", async () => {
    const { error } = await play({ review: { maxInferenceMs: 20 } }, () => new Promise(() => undefined)).result();
    expect(error.message).toMatch(/20 ms/);
  });

  test("output and validate apply to primary_output", async () => {
    const Tree = z.object({
      n: z.number(),
      get children() {
        return z.array(Tree);
      },
    });
    const tree = (n, leaf) => verdict(1, { primary_output: { n, children: [{ n: leaf, children: [] }] } });
    const run = play({ review: true, output: Tree, validate: ({ n }) => n > 1 }, [
      tree(2, "x"),
      tree(1, 1),
      tree(2, 1),
    ]);
    expect(await run.output()).toEqual({ n: 2, children: [{ n: 1, children: [] }] });
  });

  test("what is withheld is not streamed either", async () => {
    const flow = alone(agent({ id: "triage", model: "m", review }));
    const tokens = [];
    const settings = { ...scriptedModel([verdict(0.1)]).settings, tokens: (token) => tokens.push(token) };
    await (await (await newStore("embedded").node(flow, settings)).start(flow, "ticket")).result();
    expect(tokens.map(({ delta, done }) => [delta, done])).toEqual([["", true]]);
  });
});
