import { httpTool } from "troupe";
import { expect, test } from "vitest";
import { resultsOf } from "../agents/support.ts";
import { httpServer } from "../support/http-server.ts";

test("httpTool sends nothing for a placeholder that has no value", async () => {
  const { url, requests } = await httpServer();
  const drop = httpTool({ name: "drop", method: "DELETE", url: `${url}/orders/{id}` });
  const calls = [{}, { id: "" }, { id: null }].map((args) => ["drop", args]);
  expect(await resultsOf([drop], calls)).toEqual(calls.map(() => expect.stringContaining("id cannot be")));
  expect(requests).toEqual([]);
});
