import { type Format, isMapping } from "#formats/common";
import { isEdgeDocument, loadEdgeFormat } from "../formats/foresthub/read/index.ts";

export interface FormatEntry {
  /** Stored with runs, so it never changes. */
  name: string;
  /** Ends the sentence "A file is ...", for one that is of no format. */
  looks: string;
  /** Whether a document is of this format, even a faulty one. The first format that claims any document gets all. */
  claims(document: Record<string, unknown>): boolean;
  /** Whether one workflow may be made of several files. */
  spansFiles?: boolean;
  load(): Promise<Format<never>>;
}

export const FORMATS: FormatEntry[] = [
  // flows
  {
    name: "flow",
    looks: 'a flow, with "flow" and "nodes"',
    claims: (document) =>
      "flow" in document || [document.nodes].flat().some((node) => isMapping(node) && "use" in node),
    load: async () => (await import("../formats/flows/read/format.ts")).flows,
  },

  // compositions
  {
    name: "composition",
    looks: 'a PromptPack, with "prompts" and "compositions", or its Arena source',
    claims: (document) =>
      document.kind === undefined
        ? ["template_engine", "prompts", "compositions"].some((key) => key in document)
        : (typeof document.kind === "string" && document.kind.toLowerCase() === "arena") ||
          document.kind === "PromptConfig" ||
          /^promptkit\./.test(String(document.apiVersion)),
    load: async () => (await import("../formats/compositions/read/index.ts")).compositions,
  },

  // teams
  {
    name: "teams",
    looks: 'an ArkTeam file, with "kind: ArkTeam"',
    claims: ({ Kind, KIND, kind = Kind ?? KIND, metadata }) =>
      typeof kind === "string" && (metadata !== undefined || /^(Ark|Swarm)[A-Z]/i.test(kind)),
    spansFiles: true,
    load: async () => (await import("../formats/teams/read/format.ts")).teamFormat,
  },

  // edge
  {
    name: "foresthub",
    looks: 'a ForestHub workflow, with "schemaVersion" and "nodes", or its boot file',
    claims: isEdgeDocument,
    load: async () => (await loadEdgeFormat()).format,
  },
];
