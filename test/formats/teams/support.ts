import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { runTeam } from "troupe";
import { scriptedModel } from "troupe/testing";
import { stringify } from "yaml";
import { temporaryFolder } from "../../support/stores.ts";

export const resource = (kind, name, spec, metadata = {}) => ({
  apiVersion: "arkonis.dev/v1alpha1",
  kind,
  metadata: { name, ...metadata },
  spec,
});

export const secret = (name, stringData) => ({ apiVersion: "v1", kind: "Secret", metadata: { name }, stringData });

export const role = (name, fields = {}) => ({
  name,
  model: "gpt-4o-mini",
  systemPrompt: `You are ${name}.`,
  ...fields,
});

/** A pipeline with a plain role for each step, unless `spec` gives the roles. */
export function pipeline(steps, spec = {}, name = "crew") {
  const roles = [...new Set(steps.filter((step) => !step.registryLookup).map((step) => step.role))].map((each) =>
    role(each),
  );
  return resource("ArkTeam", name, { roles, pipeline: steps, ...spec });
}

export const agent = (name, capabilities = [], metadata = {}) =>
  resource("ArkAgent", name, { model: "gpt-4o-mini", systemPrompt: `You are ${name}.`, capabilities }, metadata);

/** Writes documents, or text, as a YAML file. */
export function fileOf(documents, name = "team.yaml", folder = temporaryFolder()) {
  const text =
    typeof documents === "string"
      ? documents
      : [documents]
          .flat()
          .map((each) => stringify(each))
          .join("---\n");
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

/** Runs a team on a scripted model. */
export async function play(team, script = {}, options = {}) {
  const [model, events, warnings] = [scriptedModel(script), [], []];
  const run = await runTeam(team, {
    provider: model,
    logLevel: "silent",
    onEvent: (event) => events.push(event),
    onWarning: ({ message }) => warnings.push(message),
    ...options,
  });
  const callsOf = (executor) => model.calls.filter((call) => call.executor === executor);
  return {
    run,
    events,
    warnings,
    calls: model.calls,
    callsOf,
    promptsOf: (executor) => callsOf(executor).map(({ text }) => text),
    step: (name) => run.steps.find((each) => each.name === name),
    phases: Object.fromEntries(run.steps.map(({ name, phase }) => [name, phase])),
  };
}

export const wrapped = (name, text) =>
  `<swarm:step-output name="${name}">\n<content>\n${text}\n</content>\n</swarm:step-output>`;

export const calling = (name, args) => ({ toolCalls: [{ name, arguments: args }] });

/** A reply that comes only when its call is aborted. */
export const never = ({ signal }) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}
