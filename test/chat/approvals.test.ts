// A request that answers several approvals is taken whole or not at all, whoever's tools they are.
import { agent, mcp, tool } from "troupe";
import { chatHandler } from "troupe/server";
import { expect, test } from "vitest";
import { z } from "zod";
import { provider } from "../agents/conversation-support.ts";
import { overHttp } from "../agents/mcp-over-http.ts";
import { calling } from "../agents/support.ts";
import { newStore } from "../support/stores.ts";
import { ORIGIN } from "./support.ts";

const region = (input) => tool({ name: "region", input, approve: true, run: (args) => args.region });
const checked = () => region(z.object({ region: z.string().refine((name) => name !== "moon") }));
const twice = calling(["region", { region: "north" }], ["region", { region: "south" }]);
const asking = (reply) => provider(({ last }) => (last.role === "user" ? reply : `Got ${last.content}`));

/** The outer agent has a tool of the same name, which takes anything. */
const inside = (options) => ({
  model: asking(calling(["inner", { input: "Go." }])),
  tools: [region(z.object({})), agent({ id: "inner", model: asking(twice), tools: [checked()], ...options })],
});

test.each([
  ["an MCP server", async () => ({ tools: [mcp({ url: (await overHttp()).url, approve: true })] }), 7, "client"],
  ["a function of the params", () => ({ tools: () => [checked()] }), 7, "client"],
  ["a function of the params, with a refinement", () => ({ tools: () => [checked()] }), "moon", "node"],
  ["an inner agent", () => inside({}), "moon", "client"],
  ["an inner keyed agent", () => inside({ key: "one" }), "moon", "client"],
])("an edit that does not fit a tool of %s changes nothing", async (_, options, wrong, served) => {
  const support = agent({ id: "support", key: true, model: asking(twice), ...(await options()) });
  const store = newStore("nats");
  const node = await store.node(support);
  const troupe = served === "node" ? node : await store.client();
  const handle = chatHandler(troupe, support, { conversation: () => "ann" });
  const ann = troupe.conversation(support, "ann");
  await ann.post("Go.", { id: "m" });
  await expect.poll(async () => (await ann.status()).approvals).toHaveLength(2);
  const { approvals } = await ann.status();

  function answer(...regions) {
    const parts = approvals.map(({ toolCallId }, index) => ({
      type: "tool-region",
      state: "approval-responded",
      input: { region: regions[index] },
      approval: { id: `m/1/${toolCallId}`, approved: true },
    }));
    const body = JSON.stringify({ id: "ann", messages: [{ role: "assistant", parts }] });
    return handle(new Request(`${ORIGIN}/api/chat`, { method: "POST", body }));
  }
  const refused = await answer("east", wrong);
  expect([refused.status, (await refused.json()).error.code]).toEqual([400, "INVALID_ANSWER"]);
  expect((await ann.status()).approvals).toEqual(approvals);
  expect(await (await answer("west", "west")).text()).toMatch(/Got .*gave:\\nwest/);
});
