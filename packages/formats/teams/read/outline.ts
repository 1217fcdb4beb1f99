import { quote, suggest } from "#core";
import { checkDistinct, cycleIn } from "./names.ts";
import type { StepSpec } from "./shapes.ts";
import type { Location } from "./location.ts";
import { type PathCheck, type TemplateUse } from "./values.ts";

const PARTS = ["output", "data", "status", "rawOutput", "artifacts"];

export interface Entry {
  name: string;
  alias?: string;
  dependsOn: string[];
  /** Further steps that it waits for, because it reads them. */
  reads?: string[];
  hasData: boolean;
  artifacts: string[];
}

/** The names and the order of a team's steps, against which references to them are checked. */
export class Outline {
  readonly #byName = new Map<string, Entry>();
  readonly #waves = new Map<Entry, number>();

  constructor(readonly entries: Entry[]) {
    for (const entry of entries) this.#byName.set(entry.name, entry);
    for (const entry of entries) if (entry.alias !== undefined) this.#byName.set(entry.alias, entry);
  }

  /** A step is named by its role, unless it has a name of its own. Then the role's still does, if it can mean no other. */
  static of(steps: StepSpec[], location: Location): Outline {
    const names = steps.map(
      ({ name, role }, index) => name ?? role ?? location.at(index).error('This step needs a "role".') ?? `#${index}`,
    );
    const twice = 'To use a role in two steps, give each a "name".';
    checkDistinct(names, (index) => location.at(index, steps[index]?.name ? "name" : "role"), "a step", twice);
    const outline = new Outline(
      steps.map(({ role, outputSchema, outputArtifacts }, index) => ({
        name: names[index] ?? "",
        alias:
          role !== undefined && !names.includes(role) && steps.filter((each) => each.role === role).length === 1
            ? role
            : undefined,
        dependsOn: [],
        hasData: Boolean(outputSchema),
        artifacts: outputArtifacts.map(({ name }) => name),
      })),
    );
    for (const [index, entry] of outline.entries.entries()) {
      const found = steps[index]?.dependsOn.flatMap(
        (name, position) => outline.need(name, location.at(index, "dependsOn", position))?.name ?? [],
      );
      entry.dependsOn = [...new Set(found)];
    }
    const cycle = cycleIn(new Map(outline.entries.map(({ name, dependsOn }) => [name, dependsOn])));
    if (cycle)
      location
        .at(names.indexOf(cycle[0] ?? ""), "dependsOn")
        .error(`These steps depend on each other in a cycle: ${cycle.join(" -> ")}.`);
    return outline;
  }

  find(name: string): Entry | undefined {
    return this.#byName.get(name);
  }

  need(name: string, location: Location): Entry | undefined {
    return (
      this.find(name) ??
      location.error(`There is no step ${quote(name)}.`, { suggestion: suggest(name, this.#byName.keys()) })
    );
  }

  /** Whether `earlier` is `step`, or is sure to have ended before it starts. */
  precedes(earlier: Entry, step: Entry): boolean {
    const reached = new Set([step.name]);
    for (const name of reached) {
      if (name === earlier.name) return true;
      for (const next of this.find(name)?.dependsOn ?? []) reached.add(next);
    }
    return false;
  }

  /** ArkTeam runs steps in waves: each step in the wave after the last of its dependencies. */
  #waveOf(entry: Entry): number {
    const known = this.#waves.get(entry);
    if (known !== undefined) return known;
    // Set first, so that a cycle ends. It has been reported.
    this.#waves.set(entry, 0);
    const earlier = entry.dependsOn.flatMap((name) => this.find(name) ?? []);
    const wave = Math.max(0, ...earlier.map((each) => this.#waveOf(each) + 1));
    this.#waves.set(entry, wave);
    return wave;
  }

  /** Makes `reader` wait for a step that ArkTeam would have ended by then. Gives whether it is sure to have ended. */
  awaits(step: Entry, reader: Entry): boolean {
    if (this.precedes(step, reader)) return true;
    if (this.#waveOf(step) >= this.#waveOf(reader)) return false;
    reader.reads = [...new Set([...(reader.reads ?? []), step.name])];
    return true;
  }

  /** For a template of the step `reader`, or else of the team. */
  use(label: string, reader?: Entry): TemplateUse {
    const check: PathCheck = ([root, name, part], report) => {
      if (root === "pipeline" && name !== undefined && name !== "input")
        report.error(`reads .pipeline.${name}, but there is only .pipeline.input.`);
      if (root !== "steps" || name === undefined) return;
      const step = this.find(name);
      if (!step)
        return report.error(`reads the step ${quote(name)}, and there is none.`, {
          suggestion: suggest(name, this.#byName.keys()),
        });
      if (part !== undefined && !PARTS.includes(part))
        report.warn(`reads .${part}, which no step has.`, { suggestion: suggest(part, PARTS) });
      if (part === "data" && !step.hasData)
        report.warn(`reads the data of ${quote(name)}, which has none.`, {
          suggestion: 'Give that step an "outputSchema".',
        });
      if (reader && !this.awaits(step, reader))
        report.warn(`reads ${quote(name)}, which may not have ended by then.`, {
          suggestion: 'Add it to "dependsOn".',
        });
    };
    return {
      label: reader ? `${quote(label)} of the step ${quote(reader.name)}` : quote(label),
      roots: ["input", "steps", "pipeline"],
      check,
    };
  }
}
