import { describe, expect, test } from "vitest";
import { pipeline, play } from "./support.ts";

const checked = (validate, script, options = {}) =>
  play(pipeline([{ role: "a", inputs: { prompt: "Go" }, validate }]), script, options);

const schema = JSON.stringify({
  required: ["n"],
  properties: { n: { type: "integer", minimum: 5 }, s: { type: ["string", "null"] } },
});

describe("validate", () => {
  test.each([
    [{ contains: "(?i)^verdict: ✅" }, "VERDICT: ✅", undefined],
    [{ contains: "^#" }, "intro\n# Title", 'the output does not match the pattern "^#"'],
    [{ contains: "(?P<word>\\pL+)\\z" }, "é", undefined],
    [{ contains: "^(a+)+$" }, `${"a".repeat(50_000)}!`, "the output does not match"],
    [{ rejectPatterns: ["x", "(?i)you are now"], contains: "absent" }, "You are NOW", "OutputRejected"],
    [{ schema }, '{"n": 1, "s": null}', undefined],
    [{ schema }, '```json\n{"n": 1}\n```', "the output is not valid JSON"],
    [{ schema }, "[]", "the output is not a JSON object"],
    [{ schema }, "{}", 'the required field "n" is missing'],
    [{ schema }, '{"n": 1.5}', 'the field "n" must be of type integer'],
    [{ schema, strict: true }, '{"n": 1}', "the output does not fit its schema: n"],
  ])("case %#: %j", async (validate, output, reason) => {
    const { step } = await checked(validate, [output]);
    if (reason === undefined) expect(step("a")).toMatchObject({ phase: "Succeeded", output });
    else
      expect(step("a")).toMatchObject({
        phase: "Failed",
        output: "",
        message: expect.stringContaining(`validation failed: ${reason}`),
      });
  });

  test("retries in a fresh conversation with the reason, maxRetries times", async () => {
    const { step, calls, events } = await checked({ contains: "yes", onFailure: "retry", maxRetries: 1 }, [
      "no",
      "nope",
      "yes",
    ]);
    expect(calls.map(({ messages }) => messages.length)).toEqual([2, 2]);
    expect(calls[1].text).toMatch(/^prompt: Go\n\n.*does not match the pattern "yes"/);
    expect(step("a")).toMatchObject({ phase: "Failed", validationAttempts: 2 });
    expect(events.map(({ phase }) => phase)).toEqual(["Running", "Pending", "Running", "Failed"]);
  });

  test("retries twice by default", async () => {
    expect((await checked({ contains: "yes", onFailure: "retry" }, () => "no")).calls).toHaveLength(3);
  });

  test.each([
    ["VALID", undefined],
    ["The output is valid.", undefined],
    ["**Valid**: it is not too long", undefined],
    ["Hm.\ninvalid: too short\nSorry.", "too short"],
    ["INVALID", "the judge found the output invalid"],
    ["This is not valid", "the judge did not answer VALID: This is not valid"],
    ["It isn't a valid answer", "the judge did not answer VALID: It isn't a valid answer"],
    ["I cannot validate it", "the judge did not answer VALID: I cannot validate it"],
    [new Error("Down."), expect.stringMatching(/^the judge could not be asked: .*Down/)],
  ])("reads the judge's %j", async (verdict, reason) => {
    const { step } = await checked({ semantic: "Is it {{ kind }}?" }, ["text", verdict]);
    expect(step("a").phase).toBe(reason ? "Failed" : "Succeeded");
    expect(step("a").validationMessage).toEqual(reason);
  });

  test("asks the judge last and briefly, and counts its tokens", async () => {
    const counted = (text) => ({ text, usage: { inputTokens: 10, outputTokens: 0 } });
    const validate = { contains: "pear", semantic: "A fruit?", semanticModel: "wise", onFailure: "retry" };
    const { calls, step, run } = await checked(validate, ["rock", "a pear", "VALID"].map(counted));
    expect(calls[2]).toMatchObject({
      model: "wise",
      maxTokens: 4000,
      text: expect.stringMatching(/A fruit\?[^]*a pear/),
    });
    expect(calls[2].tools).toBeUndefined();
    expect([step("a").tokenUsage.totalTokens, run.totalTokenUsage.totalTokens]).toEqual([30, 30]);
  });

  test("needs a scripted reply where the mock's words do not pass", async () => {
    const team = pipeline([{ role: "a", inputs: { prompt: "Write it in Markdown." }, validate: { contains: "^#" } }]);
    expect((await play(team, {}, { provider: "mock" })).run.phase).toBe("Failed");
    expect((await play(team, { a: "# Report" })).step("a").output).toBe("# Report");
  });

  test("passes the mock provider as a judge", async () => {
    expect((await checked({ semantic: "Good?" }, {}, { provider: "mock" })).run.phase).toBe("Succeeded");
  });
});
