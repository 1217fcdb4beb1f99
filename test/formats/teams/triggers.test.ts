import { load, loadAll, runTeam } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { newStore, temporaryFolder } from "../../support/stores.ts";
import { httpServer } from "../../support/http-server.ts";
import { fileOf, gate, never, pipeline, play, resource, role, secret } from "./support.ts";

/** A team whose output is its input `text`. */
const echoing = (name, spec = {}) =>
  pipeline([{ role: "a" }], { inputs: [{ name: "text", required: true }], output: "{{ .input.text }}", ...spec }, name);

const event = (source, targets, spec = {}) =>
  resource("ArkEvent", "go", { source, targets, ...spec }, { namespace: "ops" });

const target = (team, text = "{{ .trigger.body.text }}") => ({ team, input: { text } });

async function hosting(documents, script = {}, { store = newStore("embedded"), ...options } = {}) {
  const settings = { http: 0, logLevel: "silent", credentials: {}, ...scriptedModel(script).settings, ...options };
  const troupe = await store.node(await loadAll(fileOf(documents)), settings);
  const post = (body, query = "", token = "sesame") =>
    fetch(`${troupe.http.url}/triggers/ops/go/fire${query}`, {
      method: "POST",
      body: JSON.stringify(body),
      headers: { authorization: `Bearer ${token}` },
    });
  async function outputsOf(workflow) {
    const runs = await troupe.runs({ workflow, status: "done" });
    return Promise.all(runs.map(({ id }) => troupe.run(id).output()));
  }
  return { troupe, post, outputsOf };
}

const TOKEN = secret("go-token", { token: "sesame" });
const WEBHOOK = { type: "webhook" };

describe("a webhook event", () => {
  test("starts a run for each target, or none if one refuses", async () => {
    const targets = [target("one", "{{ .trigger.name }}"), target("two"), target("two", "again")];
    const { post, outputsOf, troupe } = await hosting([echoing("one"), echoing("two"), event(WEBHOOK, targets), TOKEN]);
    expect((await post({ text: "x" }, "", "wrong")).status).toBe(401);
    expect((await post({ text: "x" }, "?mode=sync")).status).toBe(400);
    const refused = await post({ other: 1 });
    expect([refused.status, (await refused.json()).error.message]).toEqual([
      400,
      expect.stringContaining('"text" is missing'),
    ]);

    const accepted = await post({ text: "hello" });
    expect([accepted.status, (await accepted.json()).runIds.length]).toEqual([202, 3]);
    await expect
      .poll(async () => [await outputsOf("one"), (await outputsOf("two")).sort()])
      .toEqual([["go"], ["again", "hello"]]);
    expect(await troupe.runs()).toHaveLength(3);
  });

  test("waits for the run, or streams it", async () => {
    const { post } = await hosting(
      [echoing("one"), event(WEBHOOK, [target("one")]), TOKEN],
      ["a", "b c", new Error("Down."), never],
    );
    const waited = await post({ text: "first" }, "?mode=sync");
    expect([waited.status, await waited.json()]).toMatchObject([
      200,
      { status: "done", output: "first", steps: [{ name: "a" }] },
    ]);

    const streamed = await (await post({ text: "second" }, "?mode=sse")).text();
    const names = [...streamed.matchAll(/^event: (.*)/gm)].map(([, name]) => name);
    expect(names.filter((name) => name !== "token")).toEqual(["accepted", "step", "step", "done"]);
    expect(streamed).toMatch(/event: done\ndata: .*"output":"second"/);

    expect((await post({ text: "x" }, "?mode=sync")).status).toBe(500);
    expect((await post({ text: "x" }, "?mode=sync&timeout=soon")).status).toBe(400);
    expect((await post({ text: "x" }, "?mode=sync&timeout=200ms")).status).toBe(504);
  });

  test("takes its token from the node, and with none refuses all", async () => {
    const documents = [echoing("one"), event(WEBHOOK, [target("one")])];
    expect((await (await hosting(documents)).post({ text: "x" }, "", "")).status).toBe(401);
    const { post } = await hosting(documents, {}, { credentials: { TROUPE_WEBHOOK_TOKEN: "sesame" } });
    expect((await post({ text: "x" })).status).toBe(202);
  });

  test("is skipped while a run is active under Forbid, and not served when suspended", async () => {
    const { open, opened } = gate();
    const { post, troupe, outputsOf } = await hosting(
      [echoing("one"), event(WEBHOOK, [target("one")], { concurrencyPolicy: "Forbid" }), TOKEN],
      () => opened,
    );
    await post({ text: "first" });
    await post({ text: "second" });
    await expect.poll(() => troupe.triggers()).toMatchObject([{ workflow: "one", id: "go", fired: 1, skipped: 1 }]);
    open("done");
    await expect.poll(() => outputsOf("one")).toEqual(["first"]);

    const suspended = await hosting([echoing("one"), event(WEBHOOK, [target("one")], { suspended: true }), TOKEN]);
    expect((await suspended.post({ text: "x" })).status).toBe(404);
  });
});

test("a cron event starts runs with the time of its tick", async () => {
  const { outputsOf } = await hosting([
    echoing("one"),
    event({ type: "cron", cron: "* * * * * *" }, [target("one", "{{ .trigger.firedAt }}")]),
  ]);
  await expect.poll(() => outputsOf("one")).toContainEqual(expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/));
});

test("a team's end starts the teams that follow it, also if their node was down", async () => {
  const store = newStore("embedded");
  const following = (name, onPhase) =>
    resource("ArkEvent", name, {
      source: { type: "team-output", teamOutput: { name: "first", onPhase } },
      targets: [target(name, "After {{ .trigger.output }}")],
    });
  const documents = [echoing("next"), echoing("mend"), following("next"), following("mend", "Failed")];
  await (await hosting(documents, {}, { store })).troupe.close();

  await play(echoing("first"), {}, { input: "this", ...store.options });
  const { outputsOf } = await hosting(documents, {}, { store });
  await play(echoing("first"), [new Error("Down.")], { input: "that", ...store.options });
  await expect
    .poll(async () => [await outputsOf("next"), await outputsOf("mend")])
    .toEqual([["After this"], [expect.stringMatching(/^After .*Down/)]]);
});

test("a fork sets off the teams that follow its own only if it may", async () => {
  const following = event({ type: "team-output", teamOutput: { name: "first" } }, [
    target("next", "After {{ .trigger.output }}"),
  ]);
  const documents = [echoing("first"), echoing("next"), following];
  const { troupe, outputsOf } = await hosting(documents, () => "Done.");
  const first = (await loadAll(fileOf(documents))).find(({ name }) => name === "first");
  const run = await troupe.start(first, "original");
  await run.output();
  await (await run.fork({ at: 2, params: { text: "quiet" } })).output();
  await (await run.fork({ at: 2, params: { text: "loud" }, actors: true })).output();
  await expect.poll(async () => (await outputsOf("next")).sort()).toEqual(["After loud", "After original"]);
  expect(await troupe.runs({ workflow: "next" })).toHaveLength(2);
});

describe("a notification", () => {
  const slack = (url, spec) => [
    resource("ArkNotify", "tell", {
      channel: { type: "slack", slack: { webhookUrlSecretRef: { name: "slack", key: "url" } } },
      ...spec,
    }),
    secret("slack", { url }),
  ];
  const notifyRef = { name: "tell" };
  const EVENTS = [
    {
      type: "TeamSucceeded",
      template:
        "<{{ .run.name }}> {{ .team.name }}: {{ .run.spec.input.text }}, {{ .run.status.totalTokenUsage.totalTokens }}",
    },
    { type: "TeamFailed", template: "Failed at {{ .run.status.failedStep }}" },
    { type: "TeamTimedOut", template: "Late after {{ .run.status.durationSeconds | lt 0 }}" },
    {
      type: "BudgetExceeded",
      template:
        '{{ .agent.name }}: {{ .agent.status.dailyTokensUsed }} of {{ .agent.spec.limits.maxDailyTokens | int | printf "%d" }}',
    },
  ];
  const reply = () => ({ text: "x", usage: { inputTokens: 5, outputTokens: 2 } });

  test("tells Slack of each kind of end, with users' text as text", async () => {
    const [server, data] = [await httpServer(), temporaryFolder()];
    const run = (spec, script, id) =>
      play([echoing("crew", { notifyRef, ...spec }), ...slack(server.url, { events: EVENTS })], script, {
        input: "<!channel>",
        id,
        data,
      });
    const limited = { roles: [role("a", { limits: { maxDailyTokens: 5 } })] };
    await run(limited, reply, "r");
    await run(limited, reply);
    await run({}, [new Error("Down.")]);
    await run({ timeoutSeconds: 1 }, never);
    await run({ maxTokens: 6 }, reply);
    expect(server.requests.map(({ body }) => body)).toEqual(
      ["<r> crew: &lt;!channel&gt;, 7", "crew-a: 7 of 5", "Failed at a", "Late after true", "crew: 7 of 6"].map(
        (text) => ({ text }),
      ),
    );
  });

  test("keeps to its rate for each type", async () => {
    const [server, data] = [await httpServer(), temporaryFolder()];
    const documents = [
      echoing("crew", { notifyRef }),
      ...slack(server.url, { events: EVENTS, rateLimiting: { windowSeconds: 300, maxPerWindow: 2 } }),
    ];
    for (const line of ["a", "b", "c", new Error("Down.")]) await play(documents, [line], { input: "x", data });
    expect(server.requests.map(({ body }) => body.text.startsWith("Failed"))).toEqual([false, false, true]);
  });

  test("of the typed form goes to a webhook, which is tried again", async () => {
    const server = await httpServer(() => (server.requests.length === 1 ? 503 : "ok"));
    const webhook = {
      url: server.url,
      headers: [{ name: "X-Key", valueFrom: { secretKeyRef: { name: "s", key: "k" } } }],
    };
    const notify = resource("SwarmNotify", "tell", { on: ["TeamSucceeded"], channels: [{ type: "webhook", webhook }] });
    await play([echoing("crew", { notifyRef }), notify, secret("s", { k: "v" })], {}, { input: "x" });
    expect(server.requests[1]).toMatchObject({
      headers: { "x-key": "v" },
      body: { event: "TeamSucceeded", run: { status: { output: "x" } } },
    });
    expect(server.requests[1].headers["idempotency-key"]).toBe(server.requests[0].headers["idempotency-key"]);
  });

  test("that is refused fails no run, and leaves its address out of the history", async () => {
    const [server, store] = [await httpServer(() => 403), newStore("embedded")];
    const team = await load(fileOf([echoing("crew", { notifyRef }), ...slack(`${server.url}/hidden-path`, {})]));
    const { id, phase } = await runTeam(team, { input: "x", provider: "mock", logLevel: "silent", ...store.options });
    const history = await (await store.client()).run(id).history();
    expect([phase, server.requests.length]).toEqual(["Succeeded", 1]);
    expect(history.find(({ name }) => name === "team.notification").data).toMatchObject({
      sent: false,
      reason: expect.stringContaining("403"),
    });
    expect(JSON.stringify(history)).not.toContain("hidden-path");
  });
});
