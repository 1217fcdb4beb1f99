import { afterEach, beforeEach, vi } from "vitest";

export const NODE_KEY = "the-node's-own-made-up-key";
const VARIABLES = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "MISTRAL_API_KEY"];

/** Gives the node a key for every provider, in each test of the file. */
export function useNodeKeys() {
  beforeEach(() => {
    for (const name of VARIABLES) vi.stubEnv(name, NODE_KEY);
    vi.stubEnv("ANTHROPIC_CUSTOM_HEADERS", `Authorization: Bearer ${NODE_KEY}`);
    vi.stubEnv("OPENAI_BASE_URL", undefined);
    vi.stubEnv("TROUPE_KEYRING", "off");
  });
  afterEach(() => void vi.unstubAllEnvs());
}
