// @module-tag slow
import { HttpAgent } from "@ag-ui/client";
import * as ai6 from "ai";
import * as ai7 from "ai-7";
import { expect, test } from "vitest";
import { start } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";
import { chatOf, seen, sees } from "./support.ts";

test("a reply begun through one web process is resumed through another, while the node that makes the call is killed", async () => {
  const store = newStore("nats");
  async function launch(role, name) {
    const child = start(process.execPath, ["test/chat/fixture.mjs", role, JSON.stringify({ ...store.options, name })]);
    await child.printed(/ready.*\n/);
    return { ...child, name, url: /http:\S+/.exec(child.output.stdout)?.[0] };
  }
  const [web1, web2, ...nodes] = await Promise.all([
    launch("web", "web1"),
    launch("web", "web2"),
    launch("node", "ann"),
    launch("node", "bob"),
  ]);

  const begun = chatOf(ai6, { fetch, api: `${web1.url}/api/chat` });
  const sent = begun.sendMessage({ text: "Who is there?" });
  await expect.poll(() => seen(begun)[1]).toMatch(/^Here is \w+, $/);
  const [first, second] = seen(begun)[1].includes("ann") ? nodes : nodes.toReversed();
  await web1.kill();
  await sent;

  const api = `${web2.url}/api/chat`;
  const messages = await (await fetch(`${api}/chat`)).json();
  const [six, seven] = [ai6, ai7].map((ai) => chatOf(ai, { fetch, api, messages }));
  const agUi = new HttpAgent({ url: `${web2.url}/agent`, threadId: "chat" });
  // Version 6 cannot take words back, so its stream ends there, and it resumes once more.
  const resumed = [six.resumeStream().then(() => six.resumeStream()), seven.resumeStream(), agUi.runAgent()];
  async function allSee(reply) {
    for (const chat of [six, seven]) await sees(chat, "Who is there?", reply);
    await expect.poll(() => agUi.messages.map(({ content }) => content)).toEqual(["Who is there?", reply]);
  }
  await allSee(`Here is ${first.name}, `);

  await first.kill();
  await allSee(`Here is ${second.name}, `);
  second.child.kill("SIGUSR2");
  await Promise.all(resumed);
  await allSee(`Here is ${second.name}, and that is all.`);
  expect([six.status, seven.status]).toEqual(["ready", "ready"]);
  expect(seen({ messages: await (await fetch(`${api}/chat`)).json() })).toEqual(seen(seven));
});
