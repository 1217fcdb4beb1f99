import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { serve } from "../../agents/support.ts";
import { detached, recipeOf, SECRET } from "../../cli/secrets.ts";

const flowOf = (use, fields) => ({ flow: "f", nodes: [{ id: "a", use, with: fields }] });

describe("a flag's URL with a secret", () => {
  test("is not stored, and --local-url is asked for again", { tags: "slow" }, async () => {
    const choices = [{ message: { content: "Hello" }, finish_reason: "stop" }];
    const model = await serve((_, response) =>
      response.setHeader("content-type", "application/json").end(JSON.stringify({ choices })),
    );
    const flag = ["--local-url", `${model.url}/v1?key=${SECRET}`];
    const { troupe, stored } = await detached(flowOf("ai.generate", { model: "local/m", prompt: "Hi" }), ...flag);

    const refused = await troupe("resume", "r");
    expect(refused.code).not.toBe(0);
    expect(refused.stderr).toMatch(/--local-url.*Give that flag again/);
    expect(await troupe("resume", "r", ...flag)).toMatchObject({ code: 0, stdout: expect.stringContaining("Hello") });
    expect(model.requests.map(({ url }) => url)).toEqual([`/v1/chat/completions?key=${SECRET}`]);
    expect(stored()).toContain("--local-url");
    expect(stored()).not.toContain(SECRET);
  });
});

describe("a secret that is written into a file", () => {
  test.each([
    ["destructive", `rm -f old; echo password=${SECRET} >> made`],
    ["found to overwrite a file", `cp w.yaml old; echo password=${SECRET} >> made`],
  ])("is in no question or event of a command that is %s", { tags: "slow" }, async (_, command) => {
    const { cwd, troupe, stored } = await detached(flowOf("shell.run-command", { command }));
    writeFileSync(join(cwd, "old"), "kept");
    const asked = await troupe("resume", "r");
    expect(asked.stdout + asked.stderr).toContain("old; echo password=[CREDENTIAL] >> made");
    await troupe("answer", "r", "q1", "true");
    expect(await troupe("resume", "r")).toMatchObject({ code: 0 });
    expect(readFileSync(join(cwd, "made"), "utf8")).toContain(SECRET);
    expect(stored()).not.toContain(SECRET);
  });

  test("is sent but not stored, and a resume reads it from the file", async () => {
    const server = await serve((_, response) => response.end("ok"));
    const { troupe, stored } = await detached(
      flowOf("http.get", { url: server.url, headers: { Authorization: SECRET } }),
    );
    expect(await troupe("resume", "r")).toMatchObject({ code: 0 });
    expect(server.requests[0].headers.authorization).toBe(SECRET);
    expect(stored()).toContain("Authorization");
    expect(stored()).not.toContain(SECRET);
  });

  test("is named as what a resume lacks when the file is gone", async () => {
    const { cwd, troupe } = await detached(flowOf("http.get", { url: `http://127.0.0.1:1/?token=${SECRET}` }));
    rmSync(join(cwd, "w.yaml"));
    expect((await troupe("resume", "r")).stderr).toMatch(/secret .* is not stored .* not in \S+w\.yaml/);
  });
  const url = "https://example.com/a";

  test.each(
    Object.entries({
      "a plain word in a header": flowOf("http.get", { url, headers: { "x-api-key": "notReal" } }),
      "a query": flowOf("http.get", { url, query: { api_key: SECRET } }),
      "a body": flowOf("http.post", { url, body: { client_secret: SECRET } }),
      "a body's inner field": flowOf("http.post", { url, body: { user: { password: "notReal" } } }),
      "a body of text": flowOf("http.post", { url, body: `client_secret=${SECRET}&scope=all` }),
      "standard input": flowOf("shell.run-command", { command: "cat", stdin: `password=${SECRET}` }),
      "a URL with a placeholder": flowOf("http.get", { url: `https://ann:${SECRET}@example.com/{{ input.id }}` }),
      "a command": flowOf("shell.run-command", { command: `curl -u ann:${SECRET} example.com` }),
      "a program's arguments": flowOf("mcp.list-tools", { command: "server", args: ["--token", SECRET] }),
      "a program's variables": flowOf("mcp.list-tools", { command: "server", env: { STRIPE_KEY: SECRET } }),
    }),
  )("is left out of the stored source: %s", async (_, documents) => {
    const recipe = JSON.stringify(await recipeOf(documents));
    expect(recipe).toContain("[withheld ");
    expect(recipe).not.toContain("notReal");
  });

  test.each([
    flowOf("http.get", { url, headers: { Authorization: { credential: "CRM_TOKEN_2024x", prefix: "Bearer " } } }),
    flowOf("http.get", {
      url: `${url}?token={{ input.token }}`,
      headers: { Authorization: "Bearer {{ input.token }}" },
    }),
    flowOf("ai.generate", { prompt: "Is password=hunter2 weak?", credential: "OTHER_KEY" }),
  ])("is not seen where there is none (%#)", async (documents) => {
    expect(await recipeOf(documents)).not.toHaveProperty("secretsIn");
  });
});
