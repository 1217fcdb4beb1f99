import { z } from "zod";
import { quote, suggest, type Workflow } from "#core";
import { type Format, type Source, valueAt } from "#formats/common";
import { type TeamPlan, teamWorkflow } from "../run/index.ts";
import { planAgent } from "./agents.ts";
import { Catalog, documentSchema, type Resource } from "./catalog.ts";
import { planTriggers } from "./events.ts";
import { planNotify } from "./notify.ts";
import { readPromptFiles } from "./prompts.ts";
import { Location } from "./location.ts";
import { planTeam } from "./teams.ts";

interface TeamOptions {
  team?: string;
}

/** By a workflow's members, which its copies share. */
const sources = new WeakMap<object, { plan: TeamPlan; document: unknown }>();

/** What a workflow was compiled from, if it is a team's. */
export const sourceOfTeam = ({ members }: Workflow): { plan: TeamPlan; document: unknown } | undefined =>
  sources.get(members);

function pick(catalog: Catalog, source: Source<TeamOptions>): Resource<"Team">[] {
  const [teams, { team: wanted }] = [catalog.all("Team"), source.options];
  const names = teams.map(({ name }) => name);
  const top = new Location(source, source.documents[0]);
  const [first, second] = teams;
  if (wanted !== undefined) {
    const found = teams.findLast(({ name }) => name === wanted);
    if (!found && !source.problems.failed)
      top.error(`There is no team ${quote(wanted)}.`, { suggestion: suggest(wanted, names) });
    return found ? [found] : [];
  }
  if (!first && source.purpose !== "check" && !source.problems.failed) {
    const kinds = new Set(source.documents.map(({ value }) => valueAt(value, ["kind"])));
    const found = [...kinds].filter((kind) => typeof kind === "string").map((kind) => quote(kind));
    top.error("There is no ArkTeam here.", {
      suggestion: `The kinds here are ${found.join(", ") || "none"}. Name the team's file too.`,
    });
  }
  if (source.purpose !== "run") return teams;
  second?.location.warn(`There are ${teams.length} teams, and the first is run.`, {
    suggestion: `Pick one with --team: ${names.join(", ")}.`,
  });
  return teams.slice(0, 1);
}

const waitsForReads = ({ steps, members }: TeamPlan): boolean =>
  steps.some(({ reads }) => reads) ||
  [...members.values()].some((member) => member.kind === "team" && waitsForReads(member.team));

/** ArkTeam files. */
export const teamFormat: Format<TeamOptions> = {
  async compile(source) {
    const catalog = new Catalog(source);
    if (!source.services) await readPromptFiles(catalog);
    const plans = new Map<Resource<"Team">, TeamPlan>();
    for (const team of pick(catalog, source)) plans.set(team, planTeam(catalog, team));
    const triggers = planTriggers(catalog, plans);
    if (source.purpose === "check") {
      for (const agent of catalog.all("Agent")) planAgent(catalog, agent);
      for (const notify of catalog.all("Notify")) planNotify(catalog, notify);
    }
    source.problems.check();

    return [...plans].map(([{ name, location }, plan]) => {
      const builder = teamWorkflow(plan);
      for (const { team, source: trigger, overflow } of triggers)
        if (team === plan) builder.trigger(trigger, { overflow });
      const workflow = builder.build();
      sources.set(workflow.members, { plan, document: location.document.value });
      // Triggers are no part of what a run does.
      const documents = catalog.storable.filter((value) => !String(valueAt(value, ["kind"])).endsWith("Event"));
      return { workflow, options: { team: name, ...(waitsForReads(plan) && { ordersReads: true }) }, documents };
    });
  },
  schemas: () => ({
    team: { title: "A document of a team's file", ...z.toJSONSchema(documentSchema, { io: "input", reused: "ref" }) },
  }),
};
