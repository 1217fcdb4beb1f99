import { checkFiles, load, runTeam } from "troupe";
import { describe, expect, test } from "vitest";
import { modelServer } from "../../support/model-servers.ts";
import { fileOf, gate, pipeline, play, wrapped } from "./support.ts";

const cut = (text) => ({ text, finishReason: "length" });

describe("a reply that is cut at the token limit", () => {
  test("fails its step, and its tokens count", async () => {
    const server = await modelServer("openai", [{ text: "The safe dose is 1", finish: "length" }]);
    const run = await runTeam(pipeline([{ role: "a" }]), { ...server.settings, logLevel: "silent" });
    expect(run.steps).toMatchObject([{ phase: "Failed", message: expect.stringContaining("maxTokensPerCall") }]);
    expect(run.steps[0].tokenUsage.totalTokens).toBeGreaterThan(0);
  });

  test("is no summary, and no verdict", async () => {
    const replies =
      (second) =>
      ({ messages }) =>
        messages[0].content === "You are a." ? "All of it" : cut(second);
    const compressed = pipeline([{ role: "a", contextPolicy: { strategy: "compress" } }]);
    expect((await play(compressed, replies("All"))).step("a").output).toBe("All of it");
    const judged = pipeline([{ role: "a", validate: { semantic: "Good?" } }]);
    expect((await play(judged, replies("It looks valid, but"))).step("a").message).toContain("cut off");
  });
});

test("a loop fails at the default limit, and ends at one that its author set", async () => {
  const looping = async (limit) =>
    (await play(pipeline([{ role: "a", loop: { condition: "true", ...limit } }]), () => "x")).step("a");
  expect(await looping({})).toMatchObject({ phase: "Failed", message: expect.stringContaining("after 10 repeats") });
  expect(await looping({ maxIterations: 10 })).toMatchObject({ phase: "Succeeded", iterations: 10 });
});

test("a condition on a value of the wrong kind fails its step, and one on a missing value is false", async () => {
  const team = pipeline([
    { role: "a", outputSchema: "{}" },
    { role: "alarm", dependsOn: ["a"], if: "{{ gt .steps.a.data.risk 5 }}" },
  ]);
  const phaseAfter = async (reply) => (await play(team, () => reply)).phases.alarm;
  expect(await Promise.all(['{"risk":9}', '{"risk":"9"}', "{}"].map(phaseAfter))).toEqual([
    "Succeeded",
    "Failed",
    "Skipped",
  ]);
});

const READER = pipeline([
  { role: "slow" },
  { role: "quick" },
  { role: "reader", dependsOn: ["quick"], inputs: { text: "{{ .steps.slow.output }}" } },
]);

test("a step waits for one of an earlier wave that it reads", async () => {
  const quickEnded = gate();
  const onEvent = ({ step, phase }) => step === "quick" && phase === "Succeeded" && quickEnded.open();
  const script = ({ executor }) => (executor === "slow" ? quickEnded.opened.then(() => "late") : "x");
  const { promptsOf, warnings } = await play(READER, script, { onEvent });
  expect([promptsOf("reader"), warnings]).toEqual([[`text: ${wrapped("slow", "late")}\n`], []]);
  expect(JSON.stringify((await load(fileOf(READER))).shape)).toContain('"from":["step:quick","step:slow"]');
});

test("numbers reach a prompt as they were written", async () => {
  const team = `kind: ArkTeam
metadata: { name: crew }
spec:
  inputs: [{ name: price, default: 2.50 }]
  roles: [{ name: a, model: m }, { name: b, model: m }]
  pipeline:
    - { role: a, outputSchema: "{}", inputs: { release: 1.10, zip: 01234, price: "{{ .input.price }}" } }
    - { role: b, dependsOn: [a], inputs: { id: "{{ .steps.a.data.id }}" } }
`;
  const { promptsOf } = await play(team, () => '{"id":1234567890123456789}');
  expect(promptsOf("a")[0]).toContain("release: 1.10\nzip: 01234\nprice: 2.50\n");
  expect(promptsOf("b")).toEqual(["id: 1234567890123456789\n"]);
});

test.each([
  ["kind: arkteam", 'The kind "arkteam" is in the wrong case. Write "ArkTeam".'],
  ["Kind: ArkTeam", 'The key "Kind" is in the wrong case. Write "kind".'],
])("%s is refused with its cause", async (line, problem) => {
  const { errors } = await checkFiles([fileOf(`${line}\nmetadata: { name: crew }\nspec: {}\n`)]);
  expect(errors).toMatchObject([{ error: { message: expect.stringContaining(problem) } }]);
});
