import { quote, suggest } from "#core";
import type { AgentPlan, Capability, MemberPlan, TeamPlan } from "../run/index.ts";
import { planAgent } from "./agents.ts";
import type { Catalog, Resource } from "./catalog.ts";
import { checkDistinct, cycleIn } from "./names.ts";
import { inlineAgent } from "./prompts.ts";
import type { RoleSpec } from "./shapes.ts";
import type { Location } from "./location.ts";

const DEFAULT_MAX_DEPTH = 3;

export type PlanNested = (team: Resource<"Team">, location: Location) => TeamPlan | undefined;

/** Everyone whom one team can give work: its roles, and the agents that it names or finds in a registry. */
export class Roster {
  readonly members = new Map<string, MemberPlan>();
  readonly #roles: string[];
  readonly #agents = new Map<Resource<"Agent">, AgentPlan>();

  constructor(
    private readonly catalog: Catalog,
    private readonly team: Resource<"Team">,
  ) {
    this.#roles = team.spec.roles.map(({ name }) => name);
  }

  addRoles(isDynamic: boolean, planNested: PlanNested): void {
    const { spec, location } = this.team;
    checkDistinct(this.#roles, (index) => location.at("roles", index, "name"), "a role");
    for (const [index, role] of spec.roles.entries()) {
      const at = location.at("roles", index);
      if (/^(step|team):/.test(role.name)) at.at("name").error('A role\'s name cannot start with "step:" or "team:".');
      for (const [position, name] of role.canDelegate.entries()) this.role(name, at.at("canDelegate", position));
      const member = this.#memberFor(role, at, planNested);
      const delegates = [...new Set(role.canDelegate)];
      const powers = member?.kind === "agent" && { delegates, splitsWork: isDynamic || delegates.length > 0 };
      if (member) this.members.set(role.name, { ...member, ...powers, id: role.name });
    }
    const cycle = cycleIn(new Map(spec.roles.map(({ name, canDelegate }) => [name, canDelegate])));
    const start = location.at("roles", this.#roles.indexOf(cycle?.[0] ?? ""), "canDelegate");
    if (cycle) start.error(`These roles delegate in a cycle: ${cycle.join(" -> ")}.`);
  }

  #memberFor(role: RoleSpec, location: Location, planNested: PlanNested): MemberPlan | undefined {
    const { catalog, team } = this;
    for (const key of ["swarmTeam", "arkTeam"] as const) {
      if (role[key] === undefined) continue;
      const nested = catalog.need("Team", role[key], team.namespace, location.at(key));
      const plan = nested && planNested(nested, location.at(key));
      return plan && { kind: "team", id: role.name, name: plan.name, team: plan };
    }
    for (const key of ["arkAgent", "swarmAgent"] as const) {
      if (role[key] === undefined) continue;
      const agent = catalog.need("Agent", role[key], team.namespace, location.at(key));
      return agent && planAgent(catalog, agent);
    }
    const inline = inlineAgent(team, role, location);
    return planAgent(catalog, catalog.find("Agent", inline.name, team.namespace) ?? inline);
  }

  /** Reports a name that is no role's. */
  role(name: string, location: Location): MemberPlan | undefined {
    if (!this.#roles.includes(name))
      location.error(`There is no role ${quote(name)}.`, { suggestion: suggest(name, this.#roles) });
    return this.members.get(name);
  }

  #admit(agent: Resource<"Agent">): AgentPlan {
    const known = this.#agents.get(agent);
    if (known) return known;
    const isTaken = this.members.has(agent.name) || /^(step|team):/.test(agent.name);
    const plan = {
      ...planAgent(this.catalog, agent),
      id: isTaken ? `team:agent/${agent.namespace ?? ""}/${agent.name}` : agent.name,
    };
    this.#agents.set(agent, plan);
    this.members.set(plan.id, plan);
    return plan;
  }

  /** An `ArkAgent` by its name; or else a role, by its own name or its agent's. */
  agent(name: string | undefined, location: Location): AgentPlan | undefined {
    if (name === undefined) return undefined;
    const { catalog, team } = this;
    const role = [...this.members.values()].find((each) => each.name === name || each.id === name);
    if (role?.kind === "agent" && !catalog.find("Agent", name, team.namespace)) return role;
    const found = catalog.need("Agent", name, team.namespace, location);
    return found && this.#admit(found);
  }

  /** What a registry offers that `wanted` takes. With no registry in the files, that is any agent of the team's namespace. */
  registry(name: string | undefined, location: Location, wanted: (capability: Omit<Capability, "agent">) => boolean) {
    const { catalog, team } = this;
    const within = (namespace: string | undefined) => (each: { namespace: string | undefined }) =>
      namespace === undefined || (each.namespace ?? namespace) === namespace;
    const named = name ?? team.spec.registryRef;
    const registry =
      named === undefined
        ? catalog.all("Registry").find(within(team.namespace))
        : catalog.need(
            "Registry",
            named,
            team.namespace,
            name === undefined ? team.location.at("registryRef") : location,
          );
    const { scope, policy } = registry?.spec ?? {};
    const others = policy?.allowCrossTeam ? [] : catalog.all("Team").filter((each) => each !== team);
    const foreign = new Set(
      others.flatMap(({ name: other, spec }) => spec.roles.map((role) => `${other}-${role.name}`)),
    );

    const capabilities: Capability[] = [];
    for (const agent of catalog
      .all("Agent")
      .filter(within(scope === "cluster-wide" ? undefined : (registry ?? team).namespace))) {
      for (const { id, name: alias, description = "", tags } of foreign.has(agent.name)
        ? []
        : agent.spec.capabilities) {
        const capability = { id: id ?? alias ?? "", description, tags };
        if (capability.id && wanted(capability)) capabilities.push({ ...capability, agent: this.#admit(agent) });
      }
    }
    return { capabilities, maxDepth: policy?.maxDepth ?? DEFAULT_MAX_DEPTH };
  }
}
