import { judgeScript } from "#actors/adapters";
import type { FlowNodeDraft, Report } from "./draft.ts";

const PATH_FIELDS = ["path", "cwd", "pattern", "workspaceRoot"];

function commandOf({ use = "", with: given }: FlowNodeDraft): string | undefined {
  const [adapter, action] = use.split(".");
  if (adapter !== "shell" && adapter !== "cli") return undefined;
  const words = action === "run-command" ? [given?.command] : [given?.bin ?? action, given?.args];
  const written = words.flat().filter((word) => typeof word === "string");
  return written.join(" ").replace(/\{\{[^]*?\}\}/g, "value");
}

/** Warns of what can be seen before a run. The guards themselves judge the values that are filled in. */
export function warnOfHazards(node: FlowNodeDraft, report: Report): void {
  const command = commandOf(node);
  const deletes =
    node.use === "http.delete" || (node.use === "http.request" && /^delete$/i.test(String(node.with?.method)));
  const harm =
    node.use === "fs.delete-file" ? "a file is deleted" : deletes ? "an HTTP DELETE" : command && judgeScript(command);
  if (harm)
    report.warn(node.path, `This node is destructive: ${harm}.`, { suggestion: "A run asks first, unless --yes." });

  for (const key of /^(fs|shell|cli)\.|^utility\.download$/.test(node.use ?? "") ? PATH_FIELDS : []) {
    const path = node.with?.[key];
    if (typeof path !== "string" || !path.split("/").includes("..") || (key === "pattern" && node.use !== "fs.glob"))
      continue;
    report.warn([...node.path, "with", key], 'This path has "..".', {
      suggestion: "It fails if it leaves the workspace.",
    });
  }
}
