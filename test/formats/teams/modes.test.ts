import { load } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { temporaryFolder } from "../../support/stores.ts";
import { agent, calling, fileOf, gate, pipeline, play, resource, role } from "./support.ts";

const desk = resource("ArkTeam", "desk", {
  entry: "front",
  roles: [
    role("front", { canDelegate: ["billing"] }),
    role("billing", { canDelegate: ["ledger"] }),
    role("ledger"),
    role("legal"),
  ],
});

describe("a dynamic team", () => {
  test("gives its entry role the input, and each delegation its answer", async () => {
    const script = {
      front: [calling("delegate", { role: "billing", prompt: "Refund 7" }), ({ text }) => `Told: ${text}`],
      billing: [calling("delegate", { role: "ledger", prompt: "Find 7" }), ({ text }) => `refunded ${text}`],
      ledger: "€5",
    };
    const { run, promptsOf, events, callsOf } = await play(desk, script, {
      input: { message: "Charged twice", tier: "gold" },
    });
    expect(promptsOf("front")[0]).toBe("message: Charged twice\ntier: gold\n");
    expect(promptsOf("billing")[0]).toBe("Refund 7");
    expect(callsOf("ledger")[0].tools.map(({ name }) => name)).toEqual(["submit_subtask"]);
    expect(run.output).toBe("Told: refunded €5");
    expect(run.steps).toMatchObject([
      { name: "front", phase: "Succeeded" },
      { name: "billing", phase: "Succeeded", delegatedBy: "front", output: "refunded €5" },
      { name: "ledger", phase: "Succeeded", delegatedBy: "billing" },
    ]);
    expect(run.steps.reduce((sum, { tokenUsage }) => sum + tokenUsage.totalTokens, 0)).toBe(
      run.totalTokenUsage.totalTokens,
    );
    expect(events.map(({ step, phase }) => `${step} ${phase}`).slice(2, 4)).toEqual([
      "ledger Running",
      "ledger Succeeded",
    ]);
  });

  test("tells the model of a role that it may not use, an empty prompt and a delegate's failure", async () => {
    const attempts = [
      { role: "legal", prompt: "x" },
      { role: "billing", prompt: "" },
      { role: "billing", prompt: "x" },
    ];
    const { run, promptsOf, callsOf } = await play(desk, {
      front: [...attempts.map((args) => calling("delegate", args)), "Sorry"],
      billing: new Error("Down."),
    });
    expect(promptsOf("front").slice(1)).toEqual(
      [/^Error: .*role/, /^Error: .*prompt/, /^Error: .*Down/].map((each) => expect.stringMatching(each)),
    );
    expect(callsOf("legal")).toEqual([]);
    expect(run).toMatchObject({ phase: "Succeeded", output: "Sorry" });
  });

  test("runs a turn's subtasks at once, by another role or a copy of the same", async () => {
    const { open, opened } = gate();
    const toolCalls = [{ role: "billing", prompt: "one" }, { prompt: "two" }].map((args) => ({
      name: "submit_subtask",
      arguments: args,
    }));
    const results = ({ messages }) =>
      messages
        .filter(({ role }) => role === "tool")
        .map(({ content }) => content)
        .join();
    const { run } = await play(desk, {
      front: [{ toolCalls }, () => (open("1"), "2"), results],
      billing: () => opened,
    });
    expect(run.output).toBe("1,2");
  });

  test("stops a role that hands work to itself without end", async () => {
    const { run } = await play(desk, ({ messages, text }) =>
      messages.length === 2 ? calling("submit_subtask", { prompt: "again" }) : text,
    );
    expect(run.output).toBe("Error: This task has been handed on 8 times. Do it yourself.");
  });

  test("stops a role that calls tools without end", async () => {
    const { run, calls } = await play(desk, () => calling("absent", {}));
    expect([run.phase, calls.length]).toEqual(["Failed", 50]);
  });
});

describe("a routed team", () => {
  const routed = (routing = {}) => [
    resource("ArkTeam", "ops", { routing: { model: "router", ...routing } }),
    agent("web", [{ id: "css", description: "Styles", tags: ["ui"] }]),
    agent("dba", [{ id: "sql", description: "Queries" }]),
    agent("anyone"),
  ];

  test("gives the input to the agent whose capability the router picks", async () => {
    const script = { router: 'I pick {"capability": "sql", "reason": "A query."} here', dba: "Add an index." };
    const { run, calls } = await play(routed(), script, { input: { task: "slow" } });
    expect(calls[0].messages[0].content).toMatch(/css: Styles \(tags: ui\)\n- sql: Queries/);
    expect(calls.map(({ text }) => text)).toEqual(['{"task":"slow"}', '{"task":"slow"}']);
    expect(run.output).toBe("Add an index.");
    expect(run.steps).toMatchObject([
      { name: "route", resolvedAgent: "dba", selectedCapability: "sql", routingReason: "A query." },
    ]);
    expect(run.steps[0].tokenUsage).toEqual(run.totalTokenUsage);
  });

  test("renders a router's own prompt", async () => {
    const systemPrompt =
      '{{ range .Capabilities }}{{ .ID }}/{{ .Description }}/{{ join .Tags "," }};{{ end }}{{ .Input }}';
    expect((await play(routed({ systemPrompt }))).calls[0].messages[0].content).toBe("css/Styles/ui;sql/Queries/;{}");
  });

  test.each([
    ['{"capability": ""}', "anyone", "anyone"],
    ['{"capability": "cooking"}', "anyone", "anyone"],
    ['{"capability": "cooking"}', undefined, undefined],
    ["no idea", "anyone", undefined],
    [new Error("Down."), "anyone", undefined],
  ])("on %j with the fallback %s goes to %s", async (router, fallback, expected) => {
    const { run } = await play(routed({ fallback }), { router });
    expect([run.steps[0].resolvedAgent, run.conditions[0].reason]).toEqual([
      expected,
      expected ? "Succeeded" : "RoutingFailed",
    ]);
  });

  test("needs no router for an empty registry", async () => {
    const { calls } = await play([routed({ fallback: "anyone" })[0], agent("anyone")]);
    expect(calls.map(({ executor }) => executor)).toEqual(["anyone"]);
  });
});

describe("a registry lookup", () => {
  const agents = [
    agent("plain", [{ id: "find", tags: ["web"] }]),
    agent("deep", [{ id: "find", tags: ["web", "deep"] }]),
    agent("spare"),
  ];
  const resolved = ({ run }) => run.steps.map(({ resolvedAgent }) => resolvedAgent);
  const looking = (lookup, others = agents, options = {}) =>
    play([pipeline([{ role: "x", registryLookup: { capability: "find", ...lookup } }]), ...others], {}, options);

  test("needs every tag, and else takes the fallback or fails", async () => {
    expect(resolved(await looking({ tags: ["deep", "web"] }))).toEqual(["deep"]);
    expect(resolved(await looking({ tags: ["deep", "other"], fallback: "spare" }))).toEqual(["spare"]);
    expect((await looking({ tags: ["other"] })).run.conditions[0].reason).toBe("RegistryLookupFailed");
    expect(["plain", "deep"]).toContain(resolved(await looking({ strategy: "random" }))[0]);
  });

  test("takes turns across runs", async () => {
    const data = temporaryFolder();
    const turn = async () => resolved(await looking({ strategy: "round-robin" }, agents, { data }))[0];
    expect([await turn(), await turn(), await turn()]).toEqual(["plain", "deep", "plain"]);
  });

  test("takes the least busy", async () => {
    const { open, opened } = gate();
    const registryLookup = { capability: "find" };
    const team = pipeline([
      { role: "x", registryLookup },
      { role: "y", registryLookup },
      { role: "z", registryLookup, dependsOn: ["x", "y"] },
    ]);
    const [x, y, z] = resolved(await play([team, ...agents], { plain: () => opened, deep: () => (open("a"), "b") }));
    expect([[x, y].sort(), z]).toEqual([["deep", "plain"], "plain"]);
  });

  test("keeps to the registry's scope, and out of other teams", async () => {
    const abroad = agent("abroad", [{ id: "find" }], { namespace: "there" });
    const registry = (spec) => resource("ArkRegistry", "r", spec, { namespace: "here" });
    expect(resolved(await looking({}, [abroad, registry({})]))).toEqual([undefined]);
    expect(resolved(await looking({}, [abroad, registry({ scope: "cluster-wide" })]))).toEqual(["abroad"]);

    const taken = [pipeline([{ role: "a" }], {}, "other"), agent("other-a", [{ id: "find" }])];
    expect(resolved(await looking({}, taken))).toEqual([undefined]);
    expect(resolved(await looking({}, [...taken, registry({ policy: { allowCrossTeam: true } })]))).toEqual([
      "other-a",
    ]);
  });

  test("fails past the registry's maxDepth", async () => {
    const registryLookup = { capability: "find", registryRef: { name: "r" } };
    const team = pipeline([
      { role: "x", registryLookup },
      { role: "y", registryLookup, dependsOn: ["x"] },
    ]);
    const { run, phases } = await play([team, ...agents, resource("ArkRegistry", "r", { policy: { maxDepth: 1 } })]);
    expect([phases, run.conditions[0].reason]).toEqual([{ x: "Succeeded", y: "Failed" }, "MaxDelegationDepthExceeded"]);
  });

  test("counts lookups that start together against maxDepth", async () => {
    const steps = ["w", "x", "y", "z"].map((name) => ({ role: name, registryLookup: { capability: "find" } }));
    expect((await play([pipeline(steps.slice(1)), ...agents])).run.phase).toBe("Succeeded");
    const { run, phases } = await play([pipeline(steps), ...agents]);
    expect([phases.z, run.conditions[0].reason]).toEqual(["Failed", "MaxDelegationDepthExceeded"]);
  });
});

test("delegations give the same records wherever the node is killed", async () => {
  const toolCalls = ["one", "two"].map((prompt) => ({ name: "delegate", arguments: { role: "billing", prompt } }));
  const front = ({ messages }) =>
    messages.length === 2
      ? { toolCalls }
      : messages
          .slice(3)
          .map(({ content }) => content)
          .join();
  const { settings } = scriptedModel({ front, billing: ({ text }) => text.toUpperCase() });
  const team = await load(fileOf(desk));
  const whole = simulate(team, "Help", settings);
  await whole.result();
  for (let commit = 1; commit <= whole.commits; commit++) {
    const { output, steps } = await simulate(team, "Help", { ...settings, crashAt: [commit] }).result();
    expect([output, steps.map(({ phase }) => phase)]).toEqual(["ONE,TWO", Array(3).fill("Succeeded")]);
  }
});
