import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { load, runFlow } from "troupe";
import { temporaryFolder } from "../../support/stores.ts";

export const TIDY = `flow: tidy
nodes:
  - { id: find, use: fs.glob, with: { pattern: "**/*.log" } }
  - { id: note, use: utility.set-variable, with: { key: logs, value: "{{ $count(find.paths) }}" } }
  - { id: pack, use: shell.run-command, with: { command: "tar czf {{ input.name }} {{ find.paths }}" } }
  - { id: why, use: ai.generate, with: { model: gpt-4o-mini, prompt: "Explain: {{ pack.error }}" } }
edges:
  - { from: find, to: note }
  - { from: note, to: pack, when: "{{ memory.logs }} > 0" }
  - { from: pack, to: why, on: fail }
output: "{{ memory.logs }}"
`;

/** An adapter that gives back its fields, unless `fail` is one of them. */
export const probe = {
  name: "probe",
  actions: {
    echo(fields) {
      if (fields.fail) throw Object.assign(new Error("It broke."), { code: "BROKEN", status: 7 });
      return fields;
    },
  },
};

export const node = (id, fields = {}, more = {}) => ({ id, use: "probe.echo", with: fields, ...more });

export const set = (id, key, value) => ({ id, use: "utility.set-variable", with: { key, value } });

/** Edges written as "a b", "a b fail" or "a b pass CONDITION". */
export const edges = (...lines) =>
  lines.map((line) => {
    const [from, to, on, ...when] = line.split(" ");
    return { from, to, ...(on && { on }), ...(when.length > 0 && { when: when.join(" ") }) };
  });

/** Runs a flow in memory. `trace` has a word for each node's outcome: "a" succeeded, "!a" failed, "-a" was skipped. */
export async function run(flow, options = {}) {
  const events = [];
  const source = typeof flow === "string" ? flow : { flow: "test", ...flow };
  const onEvent = (event) => events.push(event);
  const result = await runFlow(source, { adapters: [probe], logLevel: "error", onEvent, ...options });
  const signs = { node_succeeded: "", node_failed: "!", node_skipped: "-", iteration_capped: "^" };
  const trace = events.flatMap(({ kind, node_id }) => (kind in signs ? signs[kind] + node_id : [])).join(" ");
  return { ...result, events, trace };
}

export function saved(content, name = "flow.yaml") {
  const file = join(temporaryFolder(), name);
  const isData = typeof content === "object" && !Buffer.isBuffer(content);
  writeFileSync(file, isData ? JSON.stringify({ flow: "test", ...content }) : content);
  return file;
}

/** Each problem of a file, as "line:column message suggestion". */
export async function problemsOf(content) {
  const error = await load(saved(content), { adapters: [probe] }).then(
    () => ({ problems: [] }),
    (thrown) => thrown,
  );
  if (!error.problems) throw error;
  return error.problems.map(({ line, column, message, suggestion }) =>
    `${line}:${column} ${message} ${suggestion ?? ""}`.trim(),
  );
}
