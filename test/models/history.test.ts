// A history that one provider wrote goes to any other.
import fc from "fast-check";
import { agent, open } from "troupe";
import { expect, onTestFinished, test } from "vitest";
import { portableHistory } from "../../packages/models/providers/history.ts";
import { modelServer } from "../support/model-servers.ts";
import { look, REASONERS, runCall } from "./support.ts";

const ALL = [...REASONERS, ["mistral", "mistral-small-latest"], ["local", "local/qwen3"]];

test("a stored conversation goes round all providers, whatever they do with ids, empty texts and reasoning", async () => {
  const calls = (provider) => [
    { name: "look", id: provider === "local" ? `functions.look:${"0".repeat(70)}` : "call_0" },
    { name: "made up!" },
  ];
  const servers = await Promise.all(
    ALL.map(([provider]) =>
      modelServer(provider, (_, n) => ({
        thinking: `${provider} thinks.`,
        ...(n % 2 ? { text: "" } : { text: " ", toolCalls: calls(provider) }),
      })),
    ),
  );
  const all = (field) => Object.assign({}, ...servers.map(({ settings }) => settings[field]));
  const troupe = await open({
    data: ":memory:",
    logLevel: "silent",
    providers: all("providers"),
    credentials: all("credentials"),
  });
  onTestFinished(() => troupe.close());
  let current;
  const chat = agent({ id: "chat", model: () => current, key: "one", tools: [look], window: 100 });
  await troupe.host(chat);
  for ([, current] of [...ALL, ...ALL]) expect(await troupe.call(chat, `Ask ${current}.`)).toBe("");

  for (const [index, { refusals, requests }] of servers.entries()) {
    const last = JSON.stringify(requests.at(-1).body);
    expect([refusals, requests.length]).toEqual([[], 4]);
    expect(last.match(/"seen"/g)).toHaveLength(ALL.length + index + 1);
    expect((last.match(/\w+(?= thinks)/g) ?? []).filter((name) => name !== ALL[index][0])).toEqual([]);
  }
});

const call = (id) => ({ id, name: "look", arguments: "{broken" });

test.each([...ALL, ["openai", "gpt-5.3-codex"]])(
  "%s (%s) takes a history that was cut and edited",
  async (provider, model) => {
    const server = await modelServer(provider, ["Fine."]);
    const messages = [
      { role: "tool", toolCallId: "gone", content: "An orphan." },
      { role: "assistant", content: "", toolCalls: [call("a"), call("a"), call("never")] },
      { role: "tool", toolCallId: "a", content: "" },
      { role: "user", content: " " },
      { role: "tool", toolCallId: "a", content: "Late." },
      { role: "system", content: "Be brief." },
      { role: "assistant", content: "" },
      { role: "user", content: "And?" },
    ];
    expect((await runCall({ model, messages }, server.settings)).output.text).toBe("Fine.");
    for (const kept of ["An orphan.", "Late.", "Be brief."])
      expect(JSON.stringify(server.requests[0].body)).toContain(kept);
  },
);

test("a longer history begins as the shorter one did, and its ids are all different", () => {
  const id = fc.constantFrom("a", "b", "", "x.y");
  const message = fc.oneof(
    fc.record({ role: fc.constant("user"), content: fc.constantFrom("", "Hi") }),
    fc.record({
      role: fc.constant("assistant"),
      content: fc.constantFrom("", "So"),
      toolCalls: fc.array(id.map(call), { maxLength: 3 }),
    }),
    fc.record({ role: fc.constant("tool"), content: fc.constant("Done"), toolCallId: id }),
  );
  const property = fc.property(fc.array(message), fc.array(message), (first, more) => {
    const [short, long] = [first, [...first, { role: "assistant", content: "Next" }, ...more]].map((each) =>
      portableHistory(each),
    );
    expect(long.slice(0, short.length)).toEqual(short);
    const ids = long.flatMap(({ toolCalls = [] }) => toolCalls.map((each) => each.id));
    expect(long.flatMap(({ toolCallId }) => toolCallId ?? [])).toEqual([...new Set(ids)]);
  });
  fc.assert(property, { seed: 17 });
});
