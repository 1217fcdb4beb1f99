import { messageOf, type Overflow, quote, suggest, type Trigger } from "#core";
import { cronTrigger, type Input, outputTrigger, type Target, type TeamPlan, webhookTrigger } from "../run/index.ts";
import type { Catalog, Resource } from "./catalog.ts";
import { fieldsOf, type PathCheck } from "./values.ts";

export interface TeamTrigger {
  team: TeamPlan;
  source: Trigger<Input>;
  overflow: Overflow | undefined;
}

const PARTS = ["name", "firedAt", "body", "output"];

const checkPart: PathCheck = ([, part], report) => {
  if (part !== undefined && !PARTS.includes(part))
    report.warn(`reads .trigger.${part}, which no trigger has.`, { suggestion: suggest(part, PARTS) });
};

function targetsOf(
  catalog: Catalog,
  { name, namespace, spec, location }: Resource<"Event">,
  plans: Map<Resource<"Team">, TeamPlan>,
): Target[] {
  return spec.targets.flatMap(({ team: teamName, input: written }, index) => {
    const at = location.at("targets", index);
    const found = catalog.need("Team", teamName, namespace, at.at("team"));
    const input = fieldsOf(written, at.at("input"), (key) => ({
      label: `"input.${key}" of the event ${quote(name)}`,
      roots: ["trigger"],
      check: checkPart,
    }));
    const team = found && plans.get(found);
    if (!team) return [];
    for (const { name: key, required } of team.parameters) {
      if (required && !Object.hasOwn({ ...team.baseInput, ...written }, key))
        at.warn(`This target lacks the required input ${quote(key)}, so it will start no run.`);
    }
    const earlier = spec.targets.slice(0, index).filter((each) => each.team === teamName).length;
    return [{ id: earlier === 0 ? name : `${name}#${earlier + 1}`, event: name, team, input }];
  });
}

function sourceOf(
  catalog: Catalog,
  { namespace, spec, location }: Resource<"Event">,
  target: Target,
  targets: number,
): Trigger<Input> | undefined {
  const [{ type, cron, teamOutput }, at] = [spec.source, location.at("source")];
  if (type === "webhook")
    return webhookTrigger(target, {
      namespace: namespace ?? "default",
      targets,
      skipsWhenBusy: spec.concurrencyPolicy === "Forbid",
    });
  if (type === "team-output") {
    if (!teamOutput) return at.error('A source of the type "team-output" needs teamOutput.name.');
    if (!catalog.find("Team", teamOutput.name, namespace)) {
      const suggestion = suggest(
        teamOutput.name,
        catalog.all("Team").map(({ name }) => name),
      );
      at.at("teamOutput", "name").warn(
        `These files have no team ${quote(teamOutput.name)}, so it must be run from others.`,
        { suggestion },
      );
    }
    return outputTrigger(target, teamOutput.name, teamOutput.onPhase ?? "Succeeded");
  }
  if (cron === undefined) return at.error('A source of the type "cron" needs "cron", such as "0 9 * * 1-5".');
  try {
    return cronTrigger(target, cron);
  } catch (error) {
    return at.at("cron").error(messageOf(error));
  }
}

/** A trigger for each target of each event, as far as its team is among `plans`. */
export function planTriggers(catalog: Catalog, plans: Map<Resource<"Team">, TeamPlan>): TeamTrigger[] {
  return catalog.all("Event").flatMap((event) => {
    const targets = targetsOf(catalog, event, plans);
    const overflow = event.spec.concurrencyPolicy === "Forbid" ? "skip" : undefined;
    return targets.flatMap((target) => {
      const source = sourceOf(catalog, event, target, targets.length);
      return source && !event.spec.suspended ? [{ team: target.team, source, overflow }] : [];
    });
  });
}
