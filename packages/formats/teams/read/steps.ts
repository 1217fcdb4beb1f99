import { quote, suggest } from "#core";
import type { Source } from "#formats/common";
import type { ContextPolicy, StepPlan, ValidationPlan } from "../run/index.ts";
import type { Entry, Outline } from "./outline.ts";
import type { Roster } from "./roster.ts";
import type { ContextPolicySpec, StepSpec } from "./shapes.ts";
import type { Location } from "./location.ts";
import { checkedSchema, fieldOf, fieldsOf, patternOf, schemaOf } from "./values.ts";

const DEFAULT_RETRIES = 2;

export function policyOf(spec: ContextPolicySpec | undefined, location: Location): ContextPolicy | undefined {
  if (!spec) return undefined;
  const { strategy = "full", extract, compress } = spec;
  if (strategy === "compress") return { strategy, ...compress };
  if (strategy !== "extract") return { strategy };
  return extract?.path
    ? { strategy, path: extract.path }
    : location.error('The strategy "extract" needs extract.path.');
}

function validationOf({ validate }: StepSpec, location: Location): ValidationPlan | undefined {
  if (!validate) return undefined;
  const {
    rejectPatterns,
    contains,
    schema,
    strict = false,
    semantic,
    semanticModel,
    onFailure,
    maxRetries = DEFAULT_RETRIES,
  } = validate;
  return {
    rejectPatterns: rejectPatterns.flatMap(
      (source, index) => patternOf(source, location.at("rejectPatterns", index)) ?? [],
    ),
    contains: contains ? patternOf(contains, location.at("contains")) : undefined,
    schema: checkedSchema(schema, location.at("schema")),
    strict,
    semantic,
    semanticModel: semanticModel || undefined,
    retries: onFailure === "retry" ? maxRetries : 0,
  };
}

/** It is only shown to the model, so one that is no JSON still does its work. */
function outputSchemaOf({ outputSchema }: StepSpec, location: Location): StepPlan["outputSchema"] {
  if (!outputSchema) return undefined;
  const json = schemaOf(outputSchema);
  return {
    text: typeof outputSchema === "string" ? outputSchema : JSON.stringify(outputSchema),
    json: typeof json === "string" ? (location.warn(json) ?? { type: "object" }) : json,
  };
}

function checkFileName(name: string, location: Location, key = false): void {
  const isInside =
    name.split(/[/\\]/).every((part) => !["", ".", ".."].includes(part)) && !/^[a-z]:|\p{Cc}/iu.test(name);
  if (!isInside) location.error(`The artifact ${quote(name)} would lie outside its step's folder.`, { key });
}

function inputArtifactsOf(
  step: StepSpec,
  reader: Entry,
  outline: Outline,
  location: Location,
): StepPlan["inputArtifacts"] {
  return Object.entries(step.inputArtifacts).flatMap(([local, written]) => {
    const at = location.at(local);
    checkFileName(local, at, true);
    // Either half may hold dots.
    const dots = [...written.matchAll(/\./g)].map(({ index }) => index);
    const dot = dots.findLast((index) => outline.find(written.slice(0, index))) ?? dots[0];
    if (dot === undefined) return at.error(`${quote(written)} must be STEP.ARTIFACT.`) ?? [];
    const [from, name] = [outline.need(written.slice(0, dot), at), written.slice(dot + 1)];
    if (!from) return [];
    if (!from.artifacts.includes(name)) {
      at.error(`The step ${quote(from.name)} declares no artifact ${quote(name)}.`, {
        suggestion: suggest(name, from.artifacts),
      });
    }
    if (!outline.awaits(from, reader))
      at.warn(`${quote(from.name)} may not have ended by then.`, { suggestion: 'Add it to "dependsOn".' });
    return [{ local, step: from.name, name }];
  });
}

function memberOf(step: StepSpec, roster: Roster, location: Location): StepPlan["member"] | undefined {
  if (!step.registryLookup) {
    const key = step.swarmAgent === undefined ? "arkAgent" : "swarmAgent";
    if (step[key] !== undefined) return roster.agent(step[key], location.at(key));
    const role = step.role ?? step.name;
    return role === undefined ? undefined : roster.role(role, location.at(step.role === undefined ? "name" : "role"));
  }
  const at = location.at("registryLookup");
  const { capability, tags, strategy = "least-busy", registryRef, fallback } = step.registryLookup;
  const fits = (offer: { id: string; tags: string[] }) =>
    offer.id === capability && tags.every((tag) => offer.tags.includes(tag));
  const { capabilities, maxDepth } = roster.registry(registryRef, at.at("registryRef"), fits);
  if (capabilities.length === 0 && fallback === undefined)
    at.warn("No agent fits this lookup and it has no fallback, so the step will fail.");
  const candidates = [...new Set(capabilities.map(({ agent }) => agent))];
  return {
    kind: "lookup",
    capability,
    candidates,
    strategy,
    maxDepth,
    fallback: roster.agent(fallback, at.at("fallback")),
  };
}

/** The waits for what a step reads are part of a graph, so a run that was stored without them is compiled without them. */
const ordersReads = ({ services, options }: Source) => !services || "ordersReads" in options;

export function planStep(
  step: StepSpec,
  entry: Entry,
  { outline, roster, location }: { outline: Outline; roster: Roster; location: Location },
): StepPlan | undefined {
  const member = memberOf(step, roster, location);
  const repeatsWhile =
    step.loop && fieldOf(step.loop.condition, location.at("loop", "condition"), outline.use("loop.condition", entry));
  for (const [index, { name }] of step.outputArtifacts.entries())
    checkFileName(name, location.at("outputArtifacts", index, "name"));
  const plan = {
    name: entry.name,
    alias: entry.alias,
    dependsOn: entry.dependsOn,
    inputs: fieldsOf(step.inputs, location.at("inputs"), (key) => outline.use(`inputs.${key}`, entry)),
    condition: step.if ? fieldOf(step.if, location.at("if"), outline.use("if", entry)) : undefined,
    loop: repeatsWhile && { condition: repeatsWhile, maxRepeats: step.loop?.maxIterations || undefined },
    outputSchema: outputSchemaOf(step, location.at("outputSchema")),
    validation: validationOf(step, location.at("validate")),
    outputArtifacts: step.outputArtifacts,
    inputArtifacts: inputArtifactsOf(step, entry, outline, location.at("inputArtifacts")),
    policy: policyOf(step.contextPolicy, location.at("contextPolicy")),
  };
  return member && { ...plan, member, reads: ordersReads(location.source) ? entry.reads : undefined };
}
