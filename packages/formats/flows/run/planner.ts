import { actionsOf, type Adapter, type AnyAction, askModel, MODEL_FIELDS, parametersOf } from "#actors/adapters";
import { isPlain } from "#core";
import { describeProblem, FileError, parseDocuments, Problems } from "#formats/common";
import { checkFlow } from "../read/flow.ts";

const FORMAT = `A flow file is YAML:

flow: tidy
nodes:
  - { id: find, use: fs.glob, with: { pattern: "**/*.log" } }
  - { id: pack, use: shell.run-command, with: { command: "tar czf logs.tgz {{ find.paths }}" } }
  - { id: tell, use: utility.log, with: { message: "Failed: {{ pack.error }}" } }
edges:
  - { from: find, to: pack, when: "{{ $count(find.paths) }} > 0" }
  - { from: pack, to: tell, on: fail }
output: "{{ find.paths }}"

Nodes run one at a time, in the order of the edges. A node with edges to it runs only if one of them fired.
"on" is pass (the default), fail or always. A node may also have retry (a count) and timeoutMs.
A placeholder is JSONata over input, memory and earlier nodes' outputs by id. Always put it in quotes.
A missing value in a text fails the node, so give one that may be missing a default with ??.
A failed node's output is { error }. In a command, each value is one argument.

The actions, with their fields (* marks those that are needed):`;

function describe([use, action]: [string, AnyAction]): string {
  const { properties, required } = parametersOf(action);
  const names = isPlain(properties) ? Object.keys(properties) : [];
  const fields = names.map((name) => (Array.isArray(required) && required.includes(name) ? `${name}*` : name));
  return `${use}(${fields.join(", ")}) ${action.description ?? ""}`.trim();
}

function problemsOf(draft: string, adapters: readonly Adapter[]): string[] {
  const problems = new Problems();
  try {
    const [document, ...others] = parseDocuments(draft, "draft", problems);
    if (document) checkFlow(document, problems, { adapters, actions: flowActions(adapters) });
    problems.check();
    return document && others.length === 0 ? [] : ["The reply must be one YAML document."];
  } catch (error) {
    if (error instanceof FileError) return error.problems.map(describeProblem);
    throw error;
  }
}

const EXAMPLE = "flow: draft\nnodes:\n  - { id: note, use: utility.log, with: { message: A first draft } }\n";

const unfenced = (reply: string) => `${(/^```\w*\r?\n([\s\S]*)^```/m.exec(reply)?.[1] ?? reply).trim()}\n`;
const FIELDS = Object.entries(MODEL_FIELDS).filter(([name]) => !["tools", "allowToolLoop"].includes(name));

/** Adds `ai.plan`, in which a model writes a flow over these adapters. A draft gets the checks that a file gets. */
export function planner(adapters: readonly Adapter[]): Adapter {
  function check(reply: unknown) {
    const problems = problemsOf(unfenced(String(reply)), adapters);
    return problems.length > 0 ? `The flow file has problems:\n${problems.join("\n")}` : undefined;
  }
  const plan: AnyAction = {
    description: "Has a model draft a flow file, checks it, and runs nothing. Gives { text }.",
    fields: Object.fromEntries(FIELDS),
    authorOnly: true,
    async perform(request, ctx, call) {
      const guide = [FORMAT, ...[...flowActions(adapters)].map(describe)].join("\n");
      const instructions = `${guide}\n\nWrite the flow file that does what the user asks. Reply with its YAML alone.`;
      const task = { instructions, validate: { check }, purpose: { kind: "draft", example: EXAMPLE } as const };
      return { text: unfenced(String((await askModel(request, ctx, { ...call, review: undefined }, task)).value)) };
    },
  };
  return { name: "ai", actions: { plan } };
}

/** Every action that a flow's node may use. */
export const flowActions = (adapters: readonly Adapter[] = []) => actionsOf([planner(adapters), ...adapters]);
