import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { atOnce, chat, inOrder, mailer, planned, relay } from "../fixtures/models.mjs";
import { KEY, modelServer } from "../support/model-servers.ts";
import { BACKENDS, shortenLease } from "../support/stores.ts";
import { newWorld } from "../support/world.ts";

const NEVER = new Promise(() => {});

/** Its words follow from all that it is told, so a turn that was lost or repeated would change all later ones. */
function replyTo({ model, messages, tools, response_format }) {
  const said = messages.filter(({ content }) => /^(ann|bob|cy): /.test(content)).length;
  const speaker = ["cy", "ann", "bob"][said % 3];
  const words = `${model} ${createHash("sha256").update(JSON.stringify(messages)).digest("base64url").slice(0, 6)}`;
  if (response_format)
    return JSON.stringify({ done: said === 3, speaker, looping: false, progressing: true, instruction: words });
  const peer = tools && { ann: "bob", bob: "cy" }[model];
  return peer ? { toolCalls: [{ name: `transfer_to_${peer}`, arguments: { note: words } }] } : words;
}

test.each([
  ["sequential", inOrder, 1, 3],
  ["concurrent", atOnce, 3, 4],
  ["group chat", chat, 3, 7],
  ["handoff", relay, 1, 3],
  ["Magentic", planned, 4, 9],
])(
  "%s, killed in mid-conversation, gives the same transcript",
  { tags: "slow" },
  async (_, pattern, killedAt, calls) => {
    const server = await modelServer("local", (body, count) => (count === calls + killedAt ? NEVER : replyTo(body)));
    const world = await newWorld("embedded", "models.mjs", { localUrl: server.url });
    await world.startNode();
    const whole = await (await world.start(pattern, "Name the boat.")).output();
    expect(server.requests).toHaveLength(calls);

    const run = await world.start(pattern, "Name the boat.");
    await expect.poll(() => server.requests.length).toBe(calls + killedAt + 1);
    await world.restart();

    expect(await run.output()).toEqual(whole);
    expect(whole.messages.map(({ name }) => name)).toEqual(expect.arrayContaining(["ann", "bob", "cy"]));
    expect(server.requests).toHaveLength(2 * calls + 1);
  },
);

test.each(BACKENDS)(
  "an agent killed in its third call goes on with the same placeholders on another node (%s)",
  { tags: "slow" },
  async (backend) => {
    shortenLease();
    const sendTo = (number) => ({ toolCalls: [{ name: "send", arguments: { to: `[EMAIL_${number}]` } }] });
    const server = await modelServer("openai", [sendTo(2), sendTo(3), NEVER, sendTo(1), "Told [EMAIL_1] last."]);
    const world = await newWorld(backend, "models.mjs");
    const first = await world.startNode({ logLevel: "trace" }, server.env);
    const run = await world.start(mailer, "Write to ada@example.com and bo@example.com.");
    await expect.poll(() => server.requests.length).toBe(3);
    await first.kill();

    const events = run.events();
    await events.next();
    const second = await world.startNode({ logLevel: "trace" }, server.env);
    const tokens = [];
    for await (const { type, name, data } of events) if (type === "live" && name === "token") tokens.push(data);

    expect(await run.result()).toMatchObject({ output: "Told ada@example.com last.", usage: { inputTokens: 400 } });
    expect(world.marks()).toEqual(["bo@example.com", "boss@example.com", "ada@example.com"]);
    expect(server.requests[3].body).toEqual(server.requests[2].body);
    expect(JSON.stringify(server.requests)).not.toContain("@example.com");
    expect(JSON.stringify([first.output, second.output, await run.history()])).not.toContain(KEY);
    if (backend === "nats") {
      expect(tokens.map(({ delta }) => delta).join("")).toBe("Told ada@example.com last.");
      expect(tokens.filter(({ done }) => done)).toHaveLength(2);
    }
  },
);
