// What 0.1.0 stored of agents at work, with its own shapes of replies, carries on with today's providers.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import * as library from "troupe";
import { expect, test } from "vitest";
import { modelServer } from "../support/model-servers.ts";
import { newStore } from "../support/stores.ts";
import { agentsOf } from "./conversations.mjs";

test.for(agentsOf(library, "now"))("runs and conversations on $provider carry on", async ({ provider, loop, chat }) => {
  const store = newStore("embedded");
  execFileSync("tar", ["-xzf", join(import.meta.dirname, "conversations.tar.gz"), "-C", store.options.data]);
  const looksIn = (body) => JSON.stringify(body).match(/seen (then|now)/g);
  const server = await modelServer(provider, (body) =>
    looksIn(body).includes("seen now") ? looksIn(body).join() : { thinking: "Hm.", toolCalls: [{ name: "look" }] },
  );
  const troupe = await store.node([loop, chat], server.settings);

  const result = await troupe.run(`killed-${provider}`).result();
  expect(result).toMatchObject({ output: "seen then,seen then,seen now", usage: { inputTokens: 400 } });
  // What the provider wanted back, in the shape in which it was stored then.
  const wanted = { anthropic: '"signature"', gemini: '"thoughtSignature":"c2lnbmVk"', openai: "tool_call_id" };
  expect(JSON.stringify(server.requests[0].body)).toContain(wanted[provider]);
  expect(await troupe.call(chat, "Look again.")).toBe("seen then,seen now");

  // `replay` gives the handler the stored calls, and compares the digests of its requests with theirs.
  const earlier = agentsOf(library, "then").find((each) => each.provider === provider);
  expect(await troupe.run(`done-${provider}`).replay(earlier.loop)).toMatchObject({ ok: true });
});
