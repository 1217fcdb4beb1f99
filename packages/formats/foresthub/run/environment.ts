import { invalid } from "#actors/common";
import { quote } from "#core";
import { variable } from "../api/variable.ts";
import type { CustomNodeType } from "./nodes/custom.ts";
import { Backend } from "./services/backend.ts";
import type { LlmClient } from "./services/llm-client.ts";
import type { MemoryMirror } from "./services/memory.ts";
import type { Retriever } from "./services/retrieval.ts";
import type { TransportSet } from "./session/brokers.ts";

/** What ForestHub workflows call on. Each takes the place of the backend's, or of the built-in one. */
export interface ForestHubServices {
  llm?: LlmClient;
  retriever?: Retriever;
  memoryMirror?: MemoryMirror;
  transports?: TransportSet;
}

export interface ForestHubSettings extends ForestHubServices {
  /** Further node types, by the name that a file gives as `type`. */
  nodes?: Readonly<Record<string, CustomNodeType>>;
  /** Default: `FH_BACKEND_URL`. Without one, the workflow stands alone. */
  backendUrl?: string;
  /** Sent to the backend, and asked of those who deploy. Default: `ENGINE_SECRET`. */
  secret?: string;
  /** Default: `ENGINE_MEMORY_DIR`, or else `edge/memory` in the data folder. */
  memoryDir?: string;
  /** Holds a folder for each collection of the local index. Default: `ENGINE_DOCUMENTS_DIR`. */
  documentsDir?: string;
  /** Default: `ENGINE_WEB_SEARCH_API_KEY` and `ENGINE_WEB_SEARCH_URL`. */
  webSearch?: { apiKey?: string; baseUrl?: string };
  /** Refuses the expressions that would otherwise get a warning. */
  strictExpressions?: boolean;
}

export interface Environment extends ForestHubSettings {
  secret: string;
  backend: Backend | undefined;
}

/** The settings, with the process's variables for those that are not given. */
export function environmentOf(settings: ForestHubSettings = {}): Environment {
  const { backendUrl = variable("FH_BACKEND_URL"), secret = variable("ENGINE_SECRET") ?? "" } = settings;
  const searchProvider = variable("ENGINE_WEB_SEARCH_PROVIDER") ?? "brave";
  if (searchProvider.toLowerCase() !== "brave") {
    throw invalid(`ENGINE_WEB_SEARCH_PROVIDER must be brave, not ${quote(searchProvider)}.`);
  }
  const backend = backendUrl ? new Backend(backendUrl, secret) : undefined;
  return {
    ...settings,
    secret,
    backend,
    retriever: settings.retriever ?? backend,
    memoryMirror: settings.memoryMirror ?? backend,
    memoryDir: settings.memoryDir ?? variable("ENGINE_MEMORY_DIR"),
    documentsDir: settings.documentsDir ?? variable("ENGINE_DOCUMENTS_DIR"),
    webSearch: {
      apiKey: settings.webSearch?.apiKey ?? variable("ENGINE_WEB_SEARCH_API_KEY"),
      baseUrl: settings.webSearch?.baseUrl ?? variable("ENGINE_WEB_SEARCH_URL"),
    },
  };
}
