import { load } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect, test } from "vitest";
import { calling } from "../../agents/support.ts";
import {
  expectExperiments,
  expectSharedFirstCall,
  fromFile,
  MODEL,
  parrot,
  seqOf,
} from "../../experiments/data-files.ts";
import { httpServer } from "../../support/http-server.ts";
import { BACKENDS, newStore } from "../../support/stores.ts";
import { fileOf, pipeline, resource, secret } from "./support.ts";

const TEAM = {
  apiVersion: "arkonis.dev/v1alpha1",
  kind: "ArkTeam",
  metadata: { name: "pair" },
  spec: {
    roles: ["a", "b"].map((name) => ({ name, model: MODEL, systemPrompt: "Speak." })),
    pipeline: [
      { role: "a", inputs: { first: "{{ .input.n }}" } },
      { role: "b", dependsOn: ["a"], inputs: { second: "{{ .input.n }}" } },
    ],
    output: "{{ .steps.a.output }} {{ .steps.b.output }}",
  },
};

test.each(BACKENDS)("a team is swept, replayed, and moved (%s)", (backend) =>
  expectExperiments(backend, TEAM, { second: "step:b", expected: /first: 1.*second: 7/ }),
);

test("a team's fork reads the artifacts of its past, also once it has been moved", async () => {
  const pipeline = [
    { role: "a", outputArtifacts: [{ name: "note.md" }] },
    { role: "b", dependsOn: ["a"], inputArtifacts: { source: "a.note.md" } },
  ];
  const workflow = await fromFile({ ...TEAM, spec: { ...TEAM.spec, pipeline } });
  const writing = calling(["write_artifact", { name: "note.md", content: "high tide" }]);
  const troupe = await newStore("embedded").client(scriptedModel([writing, "Saved.", "Read."]).settings);
  const run = await troupe.start(workflow, { n: 1 });
  await run.output();
  const fork = await run.fork({ at: await seqOf(run, { executor: "step:b" }), detach: true });

  const other = await newStore("nats").node(workflow, parrot().settings);
  expect(await (await other.import(await fork.export())).output()).toContain("high tide");
});

test("a team's fork sends no notification, unless it may change actors", async () => {
  const server = await httpServer();
  const channel = { type: "slack", slack: { webhookUrlSecretRef: { name: "slack", key: "url" } } };
  const team = await load(
    fileOf([
      pipeline([{ role: "a" }], { notifyRef: { name: "tell" } }, "crew"),
      resource("ArkNotify", "tell", { channel, rateLimitSeconds: 0, events: [{ type: "TeamSucceeded" }] }),
      secret("slack", { url: server.url }),
    ]),
  );
  const troupe = await newStore("embedded").client(scriptedModel(() => "x").settings);
  const run = await troupe.start(team, {});
  await run.output();
  await (await run.fork({ at: 2, workflow: team })).output();
  expect(server.requests).toHaveLength(1);
  await (await run.fork({ at: 2, workflow: team, actors: true })).output();
  expect(server.requests).toHaveLength(2);
});

test("over cases, a team shares the steps that do not read a varied input", () => {
  const inputs = [{ name: "q" }, { name: "tone", default: "flat" }];
  const pipeline = [
    { role: "a", inputs: { first: "{{ .input.q }}" } },
    { role: "b", dependsOn: ["a"], inputs: { second: "{{ .input.tone }}" } },
  ];
  return expectSharedFirstCall({ ...TEAM, spec: { ...TEAM.spec, inputs, pipeline } });
});
