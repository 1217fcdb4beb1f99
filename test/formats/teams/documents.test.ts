import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { temporaryFolder } from "../../support/stores.ts";
import { agent, fileOf, pipeline, play, resource, role, secret } from "./support.ts";

describe("a role's system message", () => {
  const systemOf = async (documents) => (await play(documents)).calls[0].messages[0].content;
  const teamWith = (fields) => pipeline([{ role: "a" }], { roles: [role("a", fields)] });

  test("has its settings' fragments around the prompt, and then its servers' guidance", async () => {
    const documents = [
      teamWith({
        settingsRefs: [{ name: "old" }, { name: "new" }],
        mcpServers: [{ name: "kb", url: "http://127.0.0.1:1", guidance: "Search first.\n" }],
      }),
      resource("ArkSettings", "old", {
        temperature: "0.2",
        promptFragments: { persona: "Persona", outputRules: "Rules" },
        fragments: [{ name: "tone", text: "Loud" }],
      }),
      resource("ArkSettings", "new", {
        temperature: "0.7",
        fragments: [{ name: "tone", text: "Calm\n", position: "prepend" }],
      }),
    ];
    const [call] = (await play(documents, {}, { noMcp: true })).calls;
    expect(call.messages[0].content).toBe(
      "Persona\n\nCalm\n\nYou are a.\n\nRules\n\n## MCP Tool Guidance\n\n### kb\nSearch first.",
    );
    expect(call.temperature).toBe(0.7);
  });

  test("comes from a ConfigMap, a Secret or a file", async () => {
    const configMap = { kind: "ConfigMap", metadata: { name: "prompts" }, data: { a: "Mapped {{ .x }}" } };
    expect(
      await systemOf([teamWith({ systemPromptRef: { configMapKeyRef: { name: "prompts", key: "a" } } }), configMap]),
    ).toBe("Mapped {{ .x }}");

    const hidden = teamWith({ systemPromptRef: { secretKeyRef: { name: "prompts", key: "a" } } });
    expect(await systemOf([hidden, secret("prompts", { a: "Plain" })])).toBe("Plain");
    expect(
      await systemOf([hidden, { kind: "Secret", metadata: { name: "prompts" }, data: { a: btoa("Coded") } }]),
    ).toBe("Coded");
    expect(await systemOf(hidden)).toBe("You are a.");

    const folder = temporaryFolder();
    writeFileSync(join(folder, "a.md"), "\uFEFFFiled\r\nhere");
    expect(
      await systemOf(fileOf(teamWith({ systemPromptRef: { fileRef: { path: "a.md" } } }), "team.yaml", folder)),
    ).toBe("Filed\nhere");
  });

  test("is that of the agent which the role names, or which is named after it", async () => {
    expect(await systemOf([teamWith({ arkAgent: "expert" }), agent("expert")])).toBe("You are expert.");
    expect(await systemOf([teamWith({}), agent("crew-a")])).toBe("You are crew-a.");
  });
});

describe("other spellings", () => {
  test("Swarm kinds and their later fields", async () => {
    const documents = [
      resource("SwarmTeam", "t", { roles: [{ name: "a", swarmAgent: "x" }], pipeline: [{ role: "a" }] }),
      resource("SwarmSettings", "s", { fragments: [{ name: "f", text: "Last" }] }),
      resource("SwarmAgent", "x", {
        model: "m",
        prompt: { inline: "First" },
        settings: [{ name: "s" }],
        limits: { tokensPerCall: 7, concurrentTasks: 2, dailyTokens: 99 },
        tools: {
          mcp: [{ name: "kb", url: "http://127.0.0.1:1", instructions: "Look." }],
          webhooks: [{ name: "hook", url: "http://127.0.0.1:1" }],
        },
      }),
    ];
    const { calls, warnings } = await play(documents, {}, { noMcp: true });
    expect(calls[0]).toMatchObject({ model: "m", maxTokens: 7, tools: [{ name: "hook" }] });
    expect(calls[0].messages[0].content).toBe("First\n\nLast\n\n## MCP Tool Guidance\n\n### kb\nLook.");
    expect(warnings).toEqual([]);
  });

  test("an ArkFlow, which has no envelopes", async () => {
    const steps = [
      { name: "one", arkAgent: "x", inputs: { prompt: "{{ .pipeline.input.topic }}" } },
      { name: "two", arkAgent: "x", dependsOn: ["one"], inputs: { prompt: "{{ .steps.one.output }}" } },
    ];
    const flow = resource("ArkFlow", "old", { steps, input: { topic: "tea" }, output: "{{ .steps.two.output }}" });
    const { run, promptsOf } = await play([flow, agent("x")], ["first", "second"]);
    expect(promptsOf("x")).toEqual(["prompt: tea\n", "prompt: first\n"]);
    expect(run.output).toBe("second");
  });

  test("a role that is a team", async () => {
    const inner = pipeline(
      [{ role: "a", inputs: { prompt: "{{ .input.word }}" } }],
      { inputs: [{ name: "word", required: true }], output: "<{{ .steps.a.output }}>" },
      "inner",
    );
    const roles = [role("a"), { name: "nested", swarmTeam: "inner" }];
    const outer = pipeline(
      [{ role: "a" }, { role: "nested", dependsOn: ["a"], inputs: { word: "{{ .steps.a.output }}" } }],
      { roles, output: "{{ .steps.nested.output }}" },
    );
    const { run, promptsOf, step } = await play(
      [outer, inner],
      ["out", { text: "in", usage: { inputTokens: 3, outputTokens: 4 } }],
    );
    expect(promptsOf("a")[1]).toBe("prompt: out\n");
    expect(run.output).toBe("<in>");
    expect(step("nested").tokenUsage.totalTokens).toBe(7);
  });
});
