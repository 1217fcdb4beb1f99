import { statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import type { DeviceManifest } from "#actors/hardware";
import { quote, suggest } from "#core";
import { FileError, isMapping } from "#formats/common";
import { MissingFieldError } from "../api/missing-field.ts";
import { type ForestHubFunction, type Environment, keyOf, pitfallsOf, type Program } from "../run/index.ts";
import { Bindings } from "./bindings.ts";
import { buildGraph } from "./graph.ts";
import { byId, type Location } from "./location.ts";
import type { Build, Notes } from "./nodes/node-type.ts";
import { Catalog } from "./resources.ts";
import * as shapes from "./shapes/workflow.ts";

export interface ProgramSource {
  name: string;
  workflow: Location;
  mapping?: Location;
  resources?: Location;
  secrets?: Location;
  /** The node's devices, if they are known. */
  devices?: DeviceManifest;
  environment: Environment;
  /** Where the local index finds its collections, and whether it may look elsewhere. */
  documents: { folder: string; confined: boolean };
  /** False for a check, which needs no mapping, device or key. */
  toRun: boolean;
  /** It is stored, and was accepted once. What a later release refuses must not stop it. */
  accepted?: boolean;
}

function folderOf({ documents }: ProgramSource, collection: string, location: Location): string | undefined {
  const folder = resolve(documents.folder, collection);
  const inside = relative(documents.folder, folder);
  if (documents.confined && (inside.split(sep)[0] === ".." || isAbsolute(inside))) {
    return location.error(`The collection ${quote(collection)} lies outside the folder of documents.`);
  }
  try {
    if (statSync(folder).isDirectory()) return folder;
  } catch {
    // It is reported below.
  }
  const remedy = "Put its documents there, give their folder as its ref in the mapping, or set FH_BACKEND_URL.";
  return location.error(`There is no backend to retrieve from, and no folder ${folder}.`, remedy);
}

/** A threshold on a source that does not exist would never fire, and a write to one would never be read. */
function checkSources({ sources, references, expressions }: Notes): void {
  const inExpressions = expressions.flatMap(({ expression, location }) =>
    expression.references.map((reference) => ({ reference, location })),
  );
  for (const { reference, location } of [...references, ...inExpressions]) {
    const { srcId } = reference;
    if (!sources.has(srcId)) location.error(`The srcId ${quote(srcId)} names no node here.`, suggest(srcId, sources));
  }
}

/** The format checks no expression before it is used, so what is wrong with one only earns a warning. */
function reviewExpressions({ slots, written, expressions }: Notes, { strictExpressions, nodes }: Environment): void {
  const types = new Map([...written.toReversed(), ...slots].map((each) => [keyOf(each), each.dataType]));
  for (const { expression, location } of expressions) {
    const { references, dataType } = expression;
    const pitfalls = pitfallsOf(
      expression.expression,
      references.map((each) => types.get(keyOf(each))),
      dataType,
    );
    // A custom node may write anything.
    const unknown = nodes ? undefined : references.find((each) => !types.has(keyOf(each)));
    if (unknown)
      pitfalls.push(`This expression will fail: nothing writes ${quote(unknown.varId)} of ${quote(unknown.srcId)}.`);
    for (const pitfall of pitfalls) location[strictExpressions ? "error" : "warn"](pitfall);
  }
}

/** A write creates its variable, so a slip in the target would otherwise go unnoticed. */
function reviewWrites({ slots, written }: Notes): void {
  const known = new Set([...slots, ...written.filter(({ location }) => !location)].map(keyOf));
  for (const { location, ...target } of written) {
    if (!known.has(keyOf(target)))
      location?.warn(`This creates ${quote(target.varId)} of ${quote(target.srcId)}, which is not declared.`);
  }
}

/** All functions are declared before any is built, since they may call each other. */
function buildFunctions(list: Location, build: Build): Notes[] {
  const declared = [...byId(list, "function", shapes.functionFrame, ["functionInfo", "id"]).values()];
  const body = { nodes: new Map(), entry: undefined, variables: [], slots: [] };
  const functions = declared.flatMap(({ location, value }) => {
    if (!value) return [];
    const { functionInfo: info, outputAssignments } = value;
    const named = <T extends { uid: string; name: string }>(each: T) => ({ ...each, name: each.name || each.uid });
    const assigned = new Map(Object.entries(outputAssignments));
    const returns = info.returns.map((each) => ({ ...named(each), value: assigned.get(each.uid) }));
    const made: ForestHubFunction = {
      id: info.id,
      name: info.name || info.id,
      arguments: info.arguments.map(named),
      returns,
      body,
    };
    build.program.functions.set(info.id, made);
    return [{ location, made }];
  });
  return functions.map(({ location, made }) => {
    const { graph, notes } = buildGraph(location, build, true);
    made.body = graph;
    notes.written.push(...made.arguments.map(({ uid, dataType }) => ({ srcId: "fnarg", varId: uid, dataType })));
    for (const { uid, name, value } of made.returns) {
      const assignment = location.at("outputAssignments", uid);
      if (value) notes.expressions.push({ expression: value, location: assignment.at("expression") });
      else assignment.warn(`The function ${quote(made.name)} will fail: it assigns nothing to ${quote(name)}.`);
    }
    return notes;
  });
}

/** Checks all the documents, and throws every problem at once. It has no side effect. */
export function buildProgram(source: ProgramSource): Program {
  const { name, workflow, mapping, resources, secrets, devices, environment, toRun } = source;
  const { problems } = workflow;
  if (!isMapping(workflow.value) || !["nodes", "functions", "schemaVersion"].some((key) => workflow.at(key).value)) {
    workflow.error("This is no ForestHub workflow, which is an object with nodes and edges.");
    problems.check();
  }
  const version = workflow.at("schemaVersion");
  if (version.value !== undefined) version.parse(shapes.schemaVersion);

  const given = { mapping: toRun || mapping !== undefined, resources: toRun || resources !== undefined };
  const bindings = new Bindings(workflow, { mapping, catalog: new Catalog(resources, secrets), devices, given });
  const program: Program = {
    ...{ name, environment, resources: bindings.resources, finite: false },
    ...{ functions: new Map(), timers: [], thresholds: [], parts: [] },
    main: { nodes: new Map(), entry: undefined, variables: [], slots: [] },
  };
  const build: Build = {
    ...{ program, bindings, toRun, listeners: new Map(), missing: [] },
    folderOf: (collection, location) => folderOf(source, collection, location),
  };
  const bodies = buildFunctions(workflow.at("functions"), build);
  const { graph, notes } = buildGraph(workflow, build, false);
  const triggers = [...graph.nodes.values()].filter(({ trigger }) => trigger);
  Object.assign(program, { main: graph, finite: triggers.length === 1 && graph.entry !== undefined });
  if (triggers.length === 0 && program.functions.size === 0)
    workflow.at("nodes").warn("The workflow has no trigger, so nothing will happen.");
  // A custom node may write under any name.
  if (!source.accepted && !environment.nodes) [...bodies, notes].forEach(checkSources);
  // A faulty node has noted nothing of what it writes, which would give false alarms.
  for (const each of problems.failed ? [] : [...bodies, notes]) {
    reviewExpressions(each, environment);
    reviewWrites(each);
  }

  try {
    problems.check();
  } catch (error) {
    const [first] = build.missing;
    throw first && error instanceof FileError ? new MissingFieldError(first.node, first.field, error.problems) : error;
  }
  return program;
}
