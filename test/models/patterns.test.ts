import { agent, concurrent, executor, groupChat, handoff, magentic, open, sequential, tool } from "troupe";
import { scriptedModel, simulate } from "troupe/testing";
import { describe, expect, test } from "vitest";

const [ann, bob, cy] = ["ann", "bob", "cy"].map((id) => agent({ id, description: `Knows about ${id}.` }));
const agents = [ann, bob, cy];
const lines = ({ messages }) => messages.map(({ name = "user", content }) => `${name}: ${content}`);
const transfer = (to, note?) => ({ toolCalls: [{ name: `transfer_to_${to}`, arguments: { note } }] });

async function converse(pattern, script, answers = []) {
  const model = scriptedModel(script);
  const questions = [];
  const answer = (question) => answers[questions.push(question) - 1];
  const result = await simulate(pattern, "Go.", { ...model.settings, answer }).result();
  return { ...result.output, error: result.error, calls: model.calls, questions };
}

test("the default maxTurns fails a talk that should have ended in another way", async () => {
  const until = () => false;
  for (const pattern of [groupChat({ agents, until }), handoff({ agents, until, autonomous: true })])
    expect((await converse(pattern, () => "No.")).error).toMatchObject({ code: "MAX_TURNS" });
  expect(await converse(groupChat(agents), () => "No.")).toMatchObject({ stopped: "maxTurns" });
});

test.each([
  [sequential(agents), ["ann", "bob", "cy"]],
  [concurrent(agents), ["ann", "bob", "cy"]],
  [groupChat({ agents, maxTurns: 4 }), ["ann", "bob", "cy", "ann"]],
  [groupChat({ agents, manager: "any" }), ["ann"]],
  [handoff({ agents, autonomous: true }), ["ann", "bob"]],
  [magentic(agents), ["magentic.manager", "magentic.manager", "ann", "magentic.manager"]],
])("a pattern runs on the mock, and a crash at any commit changes nothing (%#)", async (pattern, speakers) => {
  const whole = simulate(pattern, "Go.", { provider: "mock" });
  const output = await whole.output();
  expect(output.messages.slice(1).map(({ name }) => name)).toEqual(speakers);
  for (let crashAt = 1; crashAt < whole.commits; crashAt++)
    expect(await simulate(pattern, "Go.", { provider: "mock", crashAt }).output()).toEqual(output);
});

describe("sequential", () => {
  test("each reads the others under their names, and its own words as its own", async () => {
    const chat = await converse(sequential([ann, bob, ann]), ["Draft.", "Too long.", "Short."]);
    expect(chat).toMatchObject({ text: "Short.", stopped: "done" });
    expect(chat.calls[2].messages).toMatchObject([
      { role: "user", content: "Go." },
      { role: "assistant", content: "Draft." },
      { role: "user", content: "bob: Too long." },
    ]);
  });

  test("an executor or another pattern can take part", async () => {
    const count = executor({ id: "count", execute: (messages) => ({ seen: messages.length }) });
    const chat = await converse(sequential([concurrent({ id: "panel", agents: [ann, bob] }), count]), {
      ann: "A",
      bob: "B",
    });
    expect(lines(chat)).toEqual(["user: Go.", "panel: ann: A\n\nbob: B", 'count: {"seen":2}']);
  });

  test("a person sends a reply back, and only the accepted one goes on", async () => {
    const chat = await converse(
      sequential({ agents: [ann, bob], approve: [ann] }),
      ["Rude.", "Kind.", "Good."],
      ["Be kind.", ""],
    );
    expect(chat.questions).toEqual(["Rude.", "Kind."].map((text) => ({ kind: "reply", speaker: "ann", text })));
    expect(chat.calls[1].text).toBe("Be kind.");
    expect(lines(chat)).toEqual(["user: Go.", "ann: Kind.", "bob: Good."]);
  });
});

test("concurrent agents work at once, and their replies keep their order", async () => {
  let bobSpoke;
  const afterBob = new Promise((resolve) => (bobSpoke = resolve));
  const aggregate = (replies) => replies.map(({ name, text }) => name + text).join();
  const chat = await converse(concurrent({ agents: [ann, bob], aggregate }), {
    ann: () => afterBob,
    bob: () => (bobSpoke("1"), "2"),
  });
  expect(chat.text).toBe("ann1,bob2");
});

describe("groupChat", () => {
  test("until ends it, and so does the cap, which says so", async () => {
    const pattern = groupChat({ agents, maxTurns: 3, until: (messages) => messages.at(-1).content === "Agreed." });
    expect(await converse(pattern, ["No.", "Agreed."])).toMatchObject({ text: "Agreed.", stopped: "done" });
    expect(await converse(pattern, () => "No.")).toMatchObject({ stopped: "maxTurns", messages: { length: 4 } });
  });

  test("a function picks the speakers, and may not pick a stranger", async () => {
    const picking = (...speakers) => groupChat({ agents, manager: ({ turns }) => speakers[turns] });
    const chat = await converse(picking(cy, "cy"), ["One.", "Two."]);
    expect(lines(chat)).toEqual(["user: Go.", "cy: One.", "cy: Two."]);
    expect(chat.calls[1].messages.at(-1).role).toBe("user");
    expect((await converse(picking("dee"), [])).error.message).toContain('names "dee"');
  });

  test("a model that picks a stranger is told so", async () => {
    const manager = agent({ id: "chair", model: "big", instructions: "Be fair." });
    const choices = [
      [false, "dee"],
      [false, "bob"],
      [true, "bob"],
    ].map(([done, speaker]) => ({ json: { done, speaker } }));
    const chat = await converse(groupChat({ agents, manager }), { big: choices, bob: "Here." });
    expect(lines(chat)).toEqual(["user: Go.", "bob: Here."]);
    expect(JSON.stringify(chat.calls[0].messages)).toMatch(/Be fair.*bob: Knows about bob/);
  });
});

describe("handoff", () => {
  test("an agent keeps its tools, reaches only its peers, and a plain reply asks the user", async () => {
    const refunds = agent({ id: "refunds", tools: [tool({ name: "refund", run: () => "Paid." })] });
    const pattern = handoff({ agents: [ann, refunds, cy], handoffs: { ann: [refunds], refunds: ["cy"] } });
    const script = [
      transfer("cy"),
      transfer("refunds", "Broken."),
      "Which order?",
      { toolCalls: [{ name: "refund" }] },
      "Done.",
    ];
    const chat = await converse(pattern, script, ["Order 7.", ""]);

    expect(lines(chat).slice(1)).toEqual([
      "ann: (Handed over to refunds: Broken.)",
      "refunds: Which order?",
      "user: Order 7.",
      "refunds: Done.",
    ]);
    expect(chat.calls[1].text).toContain('no tool "transfer_to_cy"');
    expect(chat.questions[0]).toEqual({ kind: "input", speaker: "refunds", text: "Which order?" });
  });

  test("two agents that pass it back and forth are stopped", async () => {
    const chat = await converse(handoff({ agents: [ann, bob], maxTurns: 5 }), {
      ann: transfer("bob"),
      bob: transfer("ann"),
    });
    expect(chat).toMatchObject({ stopped: "maxTurns", calls: { length: 5 } });
  });

  test("a long conversation is whole at each turn, whichever commit a crash follows", { tags: "slow" }, async () => {
    const run = (crashAt?) => {
      const model = scriptedModel(({ messages }) => `Read ${messages.length}.`);
      const answer = ({ text }) => (text === "Read 11." ? "" : "More.");
      return simulate(handoff([ann]), "Go.", { ...model.settings, answer, crashAt });
    };
    const turns = [1, 3, 5, 7, 9, 11].flatMap((n) => [`user: ${n > 1 ? "More." : "Go."}`, `ann: Read ${n}.`]);
    const whole = run();
    expect(lines(await whole.output())).toEqual(turns);
    for (let crashAt = 1; crashAt < whole.commits; crashAt++) expect(lines(await run(crashAt).output())).toEqual(turns);
  });

  test("what is stored grows in step with the turns", async () => {
    const troupe = await open({ data: ":memory:", ...scriptedModel(() => "word ".repeat(200)).settings });
    const storedAfter = async (maxTurns) => {
      const run = await troupe.start(handoff({ agents, autonomous: true, until: () => false, maxTurns }), "Go.");
      expect((await run.output()).messages).toHaveLength(maxTurns + 1);
      return (await run.export()).length;
    };
    try {
      expect(await storedAfter(80)).toBeLessThan(4 * (await storedAfter(20)));
    } finally {
      await troupe.close();
    }
  });

  test("an autonomous agent goes on until it is done", async () => {
    const until = (messages) => messages.at(-1).content === "Done.";
    const chat = await converse(handoff({ agents, autonomous: true, until }), ["Half.", "Done."]);
    expect(lines(chat)).toEqual(["user: Go.", "ann: Half.", "ann: Done."]);
  });
});

describe("magentic", () => {
  const manager = agent({ id: "boss" });
  const round = (fields) => ({
    json: { done: false, looping: false, progressing: true, speaker: "bob", instruction: "try.", ...fields },
  });
  const [good, looping, stuck, done] = [{}, { looping: true }, { progressing: false }, { done: true }].map(round);
  const script = (rounds) => ({
    "magentic.plan": ["Plan A.", "Plan B."],
    "magentic.assess": rounds,
    "magentic.answer": "Answer.",
    bob: "Tried.",
  });

  test("stalls add up, a good round takes one off, and too many bring a new plan with a clean slate", async () => {
    const chat = await converse(
      magentic({ agents, manager, maxStalls: 1 }),
      script([looping, good, stuck, looping, good, done]),
    );
    const turn = ["boss: bob, try.", "bob: Tried."];
    expect(lines(chat)).toEqual([
      "user: Go.",
      "boss: Plan A.",
      ...turn,
      ...turn,
      ...turn,
      "boss: Plan B.",
      ...turn,
      "boss: Answer.",
    ]);
    const last = chat.calls.findLast(({ executor }) => executor === "bob");
    expect(last.messages.map(({ content }) => content)).toEqual(["Go.", "boss: Plan B.", "boss: bob, try."]);
  });

  test.each([
    [{ maxStalls: 0, maxResets: 1 }, stuck, "maxResets"],
    [{ maxTurns: 2 }, good, "maxTurns"],
  ])("%j ends it with an answer", async (limits, always, stopped) => {
    expect(await converse(magentic({ agents, manager, ...limits }), script(always))).toMatchObject({
      text: "Answer.",
      stopped,
    });
  });

  test.each([
    ["maxResets", stuck],
    ["maxTurns", good],
  ])("the default %s fails it", async (limit, always) => {
    const { error } = await converse(magentic({ agents, manager }), {
      ...script(always),
      "magentic.plan": () => "Plan.",
    });
    expect(error).toMatchObject({ code: "MAX_TURNS", message: expect.stringContaining(`default ${limit}`) });
  });

  test("a person reviews the plan", async () => {
    const chat = await converse(magentic({ agents, manager, reviewPlan: true }), script(done), ["Cheaper.", true]);
    expect(chat.calls[1].text).toContain("Cheaper.");
    expect(lines(chat)).toEqual(["user: Go.", "boss: Plan B.", "boss: Answer."]);
  });
});

test.each([
  [() => sequential([]), "needs agents"],
  [() => groupChat({ agents, maxRounds: 3 }), "maxRounds"],
  [() => groupChat([ann, ann]), 'two agents called "ann"'],
  [() => groupChat({ agents, manager: 3 }), "manager must be"],
  [() => handoff({ agents, handoffs: { ann: ["dee"] } }), 'names "dee"'],
  [() => handoff([ann, executor({ id: "plain", execute: () => "" })]), '"plain" is not one'],
  [() => magentic({ agents, maxTurns: 0 }), "maxTurns"],
])("a pattern refuses bad options (%#)", (make, words) => expect(make).toThrow(words));

test("in a handoff, a withheld reply gives way to its fallback", async () => {
  const doubt = { primary_output: "Perhaps.", confidence: 0.7, confidence_type: "verbalized", escalate: false };
  const team = handoff({ agents: [agent({ id: "desk", review: { fallback: "Please hold." } })], autonomous: true });
  const run = simulate(team, "Help", { ...scriptedModel([{ json: doubt }]).settings, review: false });
  expect((await run.output()).text).toBe("Please hold.");
});
