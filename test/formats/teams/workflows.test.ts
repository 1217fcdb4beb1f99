import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { agent, load, loadAll, workflow } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { expect, test } from "vitest";
import { newStore } from "../../support/stores.ts";
import { eventOf } from "../../support/world.ts";
import { calling, fileOf, gate, pipeline, role, secret } from "./support.ts";

const poets = (spec = {}, name = "poets") =>
  pipeline(
    [
      { role: "poet", inputs: { topic: "{{ .input.topic }}" } },
      { role: "editor", dependsOn: ["poet"] },
    ],
    {
      inputs: [{ name: "topic", required: true }],
      output: "{{ .steps.poet.output }} {{ .steps.editor.output }}",
      ...spec,
    },
    name,
  );

test("a TypeScript workflow has a team as a child", async () => {
  const team = await load(fileOf(poets()));
  const parent = workflow("parent")
    .start(team)
    .edge(team, agent({ id: "review", model: "gpt-4o-mini" }))
    .build();

  const counted = (text) => ({ text, usage: { inputTokens: 10, outputTokens: 1 } });
  const model = scriptedModel([counted("Rain"), counted("falls"), ({ text }) => counted(`Fine: ${text}`)]);
  const troupe = await newStore("embedded").client(model.settings);
  await expect(troupe.start(parent, {})).rejects.toThrow('"topic" is missing');
  const result = await (await troupe.start(parent, { topic: "rain" })).result();
  expect(result).toMatchObject({ status: "done", output: "Fine: Rain falls", usage: { totalTokens: 33 } });
});

test("a team is an agent's tool, with its inputs as the arguments", async () => {
  const asker = agent({ id: "asker", tools: [await load(fileOf(poets()))] });
  const model = scriptedModel({
    asker: [calling("poets", { topic: "snow" }), ({ text }) => text],
    poet: "Snow",
    editor: "melts",
  });
  expect(await simulate(workflow("ask").start(asker).build(), "A poem", model.settings).output()).toBe("Snow melts");
  expect(model.calls[0].tools[0].parameters).toMatchObject({ required: ["topic"] });
});

test("a team's run shows its steps as it goes, and can be paused and forked", async () => {
  const { open, opened } = gate();
  const model = scriptedModel({ poet: () => opened, editor: ["falls", "stops"] });
  const troupe = await newStore("embedded").client(model.settings);
  const team = await load(fileOf(poets()));
  const run = await troupe.start(team, "rain");
  await expect.poll(() => model.calls.length).toBe(1);
  expect((await run.status()).steps).toMatchObject([{ phase: "Running" }, { phase: "Pending" }]);
  await run.pause();
  open("Rain");
  await eventOf(run, { type: "step.completed", executor: "poet" });
  expect([(await run.status()).status, model.calls.length]).toEqual(["paused", 1]);
  await run.resume();
  expect(await run.output()).toBe("Rain falls");

  const { seq } = await eventOf(run, { type: "step.completed", executor: "editor" });
  expect(await (await run.fork({ at: seq })).output()).toBe("Rain stops");
  expect(model.calls).toHaveLength(3);
});

test("prompt files of one name in two folders stay apart on a node with no files", async () => {
  const files = ["one", "two"].map((name) => {
    const roles = [role("poet", { systemPromptRef: { fileRef: { path: "poet.md" } } }), role("editor")];
    const file = fileOf(poets({ roles }, name));
    writeFileSync(join(dirname(file), "poet.md"), `Poet ${name}`);
    return file;
  });
  const [hosted] = await loadAll(files);
  expect(hosted.signature).toBe((await load(files, { team: "one" })).signature);

  const store = newStore("embedded");
  await (await store.client()).start(hosted, "rain", { id: "r", detach: true });
  const bare = await store.client(
    scriptedModel({ poet: ({ messages }) => messages[0].content, editor: "ends" }).settings,
  );
  await bare.hostFiles();
  expect(await bare.run("r").output()).toBe("Poet one ends");
});

test.each([
  [{}, { error: { code: "MISSING_SECRET", message: expect.stringContaining("TROUPE_SECRET_MY_PROMPTS_POET") } }],
  [{ TROUPE_SECRET_MY_PROMPTS_POET: "Its own" }, { output: "Its own ends" }],
])("a node with no files has no Secret but its own: %j", async (credentials, expected) => {
  const roles = [
    role("poet", { systemPromptRef: { secretKeyRef: { name: "my-prompts", key: "poet" } } }),
    role("editor"),
  ];
  const team = await load(fileOf([poets({ roles }), secret("my-prompts", { poet: "Hidden" })]));
  const store = newStore("embedded");
  await (await store.client()).start(team, "rain", { id: "r", detach: true });
  const { settings } = scriptedModel({ poet: ({ messages }) => messages[0].content, editor: "ends" });
  const bare = await store.client({ ...settings, credentials });
  await bare.hostFiles();
  expect(await bare.run("r").result()).toMatchObject(expected);
});
