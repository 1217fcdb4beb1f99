import { quote } from "#core";
import type { StepPlan, TeamPlan } from "../run/index.ts";
import type { Catalog, Resource } from "./catalog.ts";
import { checkDistinct } from "./names.ts";
import { planNotify } from "./notify.ts";
import { Outline } from "./outline.ts";
import { Roster } from "./roster.ts";
import { planStep, policyOf } from "./steps.ts";
import { fieldOf } from "./values.ts";

type Team = Resource<"Team">;

interface Layout {
  outline: Outline;
  steps: StepPlan[];
  /** The step whose output is the team's, unless it has a template for that. */
  answeredBy?: string;
}

const pipelineKey = ({ spec }: Team) => (spec.pipeline.length === 0 && spec.steps.length > 0 ? "steps" : "pipeline");

function pipeline(team: Team, roster: Roster): Layout {
  const [written, location] = [team.spec[pipelineKey(team)], team.location.at(pipelineKey(team))];
  const outline = Outline.of(written, location);
  const steps: StepPlan[] = [];
  for (const [index, entry] of outline.entries.entries()) {
    const step = written[index] && planStep(written[index], entry, { outline, roster, location: location.at(index) });
    if (step) steps.push(step);
  }
  return { outline, steps };
}

/** A dynamic or a routed team is a pipeline of one step, whose prompt is the team's input. */
function oneStep(name: string, member: StepPlan["member"] | undefined, inputs: "lines" | "json"): Layout {
  return {
    outline: new Outline([{ name, dependsOn: [], hasData: false, artifacts: [] }]),
    steps: member ? [{ name, member, inputs, dependsOn: [], outputArtifacts: [], inputArtifacts: [] }] : [],
    answeredBy: name,
  };
}

function dynamic({ spec, location, kind }: Team, roster: Roster): Layout {
  if (spec.entry !== undefined) return oneStep(spec.entry, roster.role(spec.entry, location.at("entry")), "lines");
  location.error(
    kind.endsWith("Flow") ? 'This flow needs "steps".' : 'This team needs a "pipeline", an "entry" role or "routing".',
  );
  return { outline: new Outline([]), steps: [] };
}

function routed({ spec, location }: Team, routing: NonNullable<Team["spec"]["routing"]>, roster: Roster): Layout {
  for (const key of ["roles", "pipeline"] as const) {
    if (spec[key].length > 0) location.at(key).error(`A team with "routing" cannot have ${quote(key)}.`, { key: true });
  }
  const at = location.at("routing");
  const { capabilities } = roster.registry(routing.registryRef, at.at("registryRef"), () => true);
  if (capabilities.length === 0 && routing.fallback === undefined)
    at.warn("No agent has a capability and there is no fallback, so every run will fail.");
  const use = { label: '"routing.systemPrompt"', roots: ["Capabilities", "Input"] };
  const instructions = routing.systemPrompt ? fieldOf(routing.systemPrompt, at.at("systemPrompt"), use) : undefined;
  const fallback = roster.agent(routing.fallback, at.at("fallback"));
  return oneStep(
    "route",
    { kind: "routing", model: routing.model || undefined, instructions, capabilities, fallback },
    "json",
  );
}

function artifactFolderOf({ spec: { artifactStore }, location }: Team): string | undefined {
  if (!artifactStore || artifactStore.type === "local") return artifactStore?.local?.path;
  const message = `Troupe has no client for ${artifactStore.type}, so artifacts go to the back end's object store.`;
  return location
    .at("artifactStore", "type")
    .warn(message, { suggestion: "To keep them elsewhere, give the node an artifactStore." });
}

/** Checks a team and all that it refers to. `within` lists the teams that it is nested in. */
export function planTeam(catalog: Catalog, team: Team, within: Team[] = []): TeamPlan {
  const { name, namespace, spec, location } = team;
  const isDynamic = !spec.routing && spec[pipelineKey(team)].length === 0;
  const roster = new Roster(catalog, team);
  const trail = [...within, team];
  roster.addRoles(isDynamic, (nested, at) => {
    if (!trail.includes(nested)) return planTeam(catalog, nested, trail);
    const cycle = [...trail.slice(trail.indexOf(nested)), nested].map((each) => each.name);
    return at.error(`These teams hold each other in a cycle: ${cycle.join(" -> ")}.`);
  });
  const { outline, steps, answeredBy } = spec.routing
    ? routed(team, spec.routing, roster)
    : isDynamic
      ? dynamic(team, roster)
      : pipeline(team, roster);

  checkDistinct(
    spec.inputs.map((each) => each.name),
    (index) => location.at("inputs", index, "name"),
    "an input",
  );
  const notify =
    spec.notifyRef === undefined
      ? undefined
      : catalog.need("Notify", spec.notifyRef, namespace, location.at("notifyRef"));
  const daily = spec.limits?.maxDailyTokens ?? spec.limits?.dailyTokens;
  if (spec.budgetRef)
    location
      .at("budgetRef")
      .warn("This budget is not kept.", { suggestion: "Use maxTokens, limits.maxDailyTokens or --max-cost." });
  return {
    name,
    namespace,
    envelopes: !team.kind.endsWith("Flow"),
    parameters: spec.inputs.map((each, index) => ({
      name: each.name,
      description: each.description,
      required: each.required ?? false,
      default: location.at("inputs", index, "default").text(),
      place: () => location.at("inputs", index, "name").describe(),
    })),
    baseInput: spec.input,
    steps,
    members: roster.members,
    output: spec.output ? fieldOf(spec.output, location.at("output"), outline.use("output")) : answeredBy,
    timeoutMs: spec.timeoutSeconds && 1000 * spec.timeoutSeconds,
    maxTokens: spec.maxTokens,
    daily: daily === undefined ? undefined : { name, key: `team/${namespace ?? ""}/${name}`, tokens: daily },
    defaultPolicy: policyOf(spec.defaultContextPolicy, location.at("defaultContextPolicy")),
    artifactFolder: artifactFolderOf(team),
    notify: notify && planNotify(catalog, notify),
    secrets: catalog.secrets,
  };
}
