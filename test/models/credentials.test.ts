import { agent, open, tool } from "troupe";
import { simulate } from "troupe/testing";
import { afterEach, expect, test, vi } from "vitest";
import { systemCredentials } from "#models";
import { KEY, modelServer } from "../support/model-servers.ts";
import { alone, MODELS, runAgent, runCall } from "./support.ts";

vi.mock("@napi-rs/keyring", () => ({
  AsyncEntry: function (service, name) {
    if (name === "BROKEN_KEY") throw new Error("No secret service.");
    this.getPassword = async () => (`${service}/${name}` === "troupe/STORED_KEY" ? "from the keyring" : null);
  },
}));

afterEach(() => void vi.unstubAllEnvs());

test("the keyring comes first, and the environment stands in for a missing entry or a missing keyring", async () => {
  const names = ["STORED_KEY", "OTHER_KEY", "BROKEN_KEY"];
  for (const name of names) vi.stubEnv(name, "from the environment");
  vi.stubEnv("TROUPE_KEYRING", "");
  const found = [];
  for (const name of names) found.push(await systemCredentials(name));
  expect(found).toEqual(["from the keyring", "from the environment", "from the environment"]);
  vi.stubEnv("TROUPE_KEYRING", "off");
  expect(await systemCredentials("STORED_KEY")).toBe("from the environment");
});

test.each(["openai", "anthropic", "gemini", "mistral", "nvidia"])(
  "without a key, %s says which to set, and sends nothing",
  async (provider) => {
    const server = await modelServer(provider, []);
    const { error } = await runCall({ model: MODELS[provider] }, { ...server.settings, credentials: {} });
    expect(error).toMatchObject({
      code: "MISSING_CREDENTIAL",
      message: expect.stringContaining(`Set ${provider.toUpperCase()}_API_KEY`),
    });
    expect(server.connections()).toBe(0);
  },
);

test("a key is asked for at each call, and one that the server quotes is not repeated", async () => {
  const server = await modelServer("gemini", [{ toolCalls: [{ name: "any" }] }]);
  const keys = [`${KEY}\n`, "a-rotated-key"];
  const credentials = async (name) => (name === "GOOGLE_API_KEY" ? keys.shift() : undefined);
  const result = await runAgent({ model: MODELS.gemini }, "Hello", { ...server.settings, credentials });

  expect(server.requests.map(({ headers }) => headers["x-goog-api-key"])).toEqual([KEY, "a-rotated-key"]);
  expect(result.error.message).toContain("Incorrect API key provided: [CREDENTIAL].");
  expect(JSON.stringify(result)).not.toContain("a-rotated-key");
});

test("a call's own address gets only the key that the call names", async () => {
  const server = await modelServer("openai", ["Hello."]);
  const request = { model: MODELS.openai, baseUrl: server.url };
  const { credentials } = server.settings;
  expect((await runCall(request, { credentials })).error.message).toContain("No key was sent");
  expect(server.requests[0].headers.authorization).toBeUndefined();
  expect((await runCall({ ...request, credential: "OPENAI_API_KEY" }, { credentials })).output.text).toBe("Hello.");
});

test("a key that no header can hold is refused without being shown", async () => {
  const server = await modelServer("openai", []);
  const { error } = await runCall({ model: MODELS.openai }, { ...server.settings, credentials: () => "first\nsecond" });
  expect(error).toMatchObject({ code: "MISSING_CREDENTIAL", message: expect.not.stringContaining("second") });
});

test("a provider's key that a tool or a reply repeats is neither stored nor sent on", async () => {
  const other = "key-of-another-provider";
  const tools = [
    tool({ name: "read", run: () => ({ lines: [`one ${KEY}`, `two ${other}`] }) }),
    tool({ name: "fail", run: () => Promise.reject(new Error(`three ${KEY}`)) }),
  ];
  const calls = tools.map(({ name }) => ({ name, arguments: {} }));
  const server = await modelServer("openai", [{ toolCalls: calls }, `four ${KEY}`]);
  const run = simulate(alone(agent({ id: "helper", model: MODELS.openai, tools })), "Hello", {
    ...server.settings,
    credentials: { OPENAI_API_KEY: KEY, MISTRAL_API_KEY: other },
  });

  expect(await run.output()).toBe("four [CREDENTIAL]");
  for (const kept of [await run.history(), server.requests[1].body]) {
    expect(JSON.stringify(kept)).toMatch(/one \[CREDENTIAL].*two \[CREDENTIAL]/);
    expect(JSON.stringify(kept)).not.toMatch(new RegExp(`${KEY}|${other}`));
  }
});

test("a key given in place of its name is not repeated", async () => {
  const server = await modelServer("openai", []);
  const credential = `sk-proj-${"aB3x".repeat(6)}`;
  const { error } = await runCall({ model: MODELS.openai, credential }, server.settings);
  expect(error.message).toContain("Give the key's name");
  expect(JSON.stringify(error)).not.toContain(credential);
});

test("a key that the environment has for Anthropic's package goes to no other address", async () => {
  const server = await modelServer("anthropic", ["Hello."], { key: null });
  for (const name of ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]) vi.stubEnv(name, "hush-hush");
  expect((await runCall({ model: "anthropic/any", provider: "anthropic", baseUrl: server.url }, {})).output.text).toBe(
    "Hello.",
  );
  expect(JSON.stringify(server.requests)).not.toContain("hush-hush");
});

test.each([[{ credentials: new Map() }], [{ credentials: { resolve: () => "key" } }], [{ sanitizer: [] }]])(
  "open refuses %o",
  async (settings) => {
    await expect(open({ data: ":memory:", ...settings })).rejects.toThrow(`${Object.keys(settings)[0]} must be`);
  },
);
