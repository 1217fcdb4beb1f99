import type { Extension } from "#host";

export interface CompositionLoadOptions {
  /** Which of a pack's compositions. Default: that of its entry state, or its only one. */
  composition?: string;
}

export const compositions: Extension<object, object, CompositionLoadOptions> = {
  name: "composition",
  looks: 'a PromptPack, with "prompts" and "compositions", or its Arena source',
  claims: (document) =>
    document.kind === undefined
      ? ["template_engine", "prompts", "compositions"].some((key) => key in document)
      : (typeof document.kind === "string" && document.kind.toLowerCase() === "arena") ||
        document.kind === "PromptConfig" ||
        /^promptkit\./.test(String(document.apiVersion)),
  load: async () => (await import("./read/format.ts")).compositions,
  loadOptions: { composition: "string" },
  volatile: { fields: ["duration_ms"] },
};
