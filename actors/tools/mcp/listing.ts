import { isPlain } from "#core";
import type { McpTool } from "./connection.ts";

const MAX_PAGES = 100;

/** A tool as its server describes it. */
export type ListedTool = Record<string, unknown> & { name: string };

const isNamed = (tool: unknown): tool is ListedTool => isPlain(tool) && typeof tool.name === "string";

export async function listAll(page: (cursor: string | undefined) => Promise<unknown>): Promise<ListedTool[]> {
  const all: ListedTool[] = [];
  let cursor: string | undefined;
  for (let count = 0; count < MAX_PAGES; count++) {
    const result = await page(cursor);
    if (!isPlain(result) || !Array.isArray(result.tools)) throw new Error("its reply holds no list of tools");
    all.push(...result.tools.filter(isNamed));
    if (typeof result.nextCursor !== "string" || result.nextCursor === "") return all;
    cursor = result.nextCursor;
  }
  throw new Error(`its list of tools has more than ${MAX_PAGES} pages`);
}

export const toMcpTool = ({ name, description, inputSchema }: ListedTool): McpTool => ({
  name,
  description: typeof description === "string" ? description : "",
  inputSchema: isPlain(inputSchema) ? inputSchema : {},
});
