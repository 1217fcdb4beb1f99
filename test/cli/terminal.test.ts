import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BACKENDS, newStore, temporaryFolder } from "../support/stores.ts";
import { atTerminal, offered, probe } from "./support.ts";

describe.each(BACKENDS)("%s", (backend) => {
  test("questions are asked in turn, and a refused answer is asked for again", async () => {
    const { flags, client } = newStore(backend);
    const terminal = atTerminal([...probe("form"), "--id", "r", ...flags]);
    await terminal.reply("Name?", "Ada Lovelace\r");
    await terminal.reply("Postcode?", "10115\r");
    await terminal.reply("Seats?", "many\r");
    await terminal.reply("INVALID_ANSWER", "3\r");
    await terminal.reply("must be even", "4\r");
    await terminal.reply("Sure?", "\r");
    await terminal.reply("Type an answer", "y\r");
    await terminal.reply("Extras?", '{"tea": 1}\r');
    expect((await terminal.exited).code).toBe(0);
    expect(await (await client()).run("r").output()).toEqual(["Ada Lovelace", "10115", 4, true, { tea: 1 }]);
  });

  test("a question that is answered elsewhere is withdrawn, with what was typed for it", { tags: "slow" }, async () => {
    const { flags, client } = newStore(backend);
    const terminal = atTerminal([...probe("form"), "--id", "r", ...flags]);
    await terminal.reply("Name?", "half a na");
    await terminal.shows("half a na");
    const run = (await client()).run("r");
    await run.answer("q1", "Grace");
    await terminal.shows("q1 was answered elsewhere");
    await terminal.reply("Postcode?", "N1\r");
    await terminal.shows("Seats?");
    const answers = (await run.history()).filter(({ type }) => type === "question.answered");
    expect(answers.map(({ data }) => data)).toEqual(["Grace", "N1"]);

    await run.cancel();
    expect((await terminal.exited).code).toBe(1);
  });
});

test("an answer that only the workflow's code can refuse is asked for again after a resume", async () => {
  const { flags, client } = newStore("embedded");
  const first = atTerminal([...probe("form"), "--id", "r", ...flags]);
  await first.reply("Name?", "Ada\r");
  await first.reply("Postcode?", "N1\r");
  await first.reply("Seats?", "\u0004");
  expect((await first.exited).code).toBe(3);
  await (await client()).run("r").answer("q3", 3);

  const second = atTerminal(["resume", "r", ...flags]);
  await second.reply("must be even", "5\r");
  await second.reply("must be even", "6\r");
  await second.shows("Sure?");
});

test("progress is shown while the run works, with users' text kept as text", async () => {
  const gate = join(temporaryFolder(), "gate");
  const terminal = atTerminal([...probe("announce", gate), ...newStore("embedded").flags]);
  await terminal.shows("0 messages, 0 steps");
  writeFileSync(gate, "");
  const { code, screen } = await terminal.exited;
  expect(code).toBe(0);
  expect(screen).toContain('probe notice "\\u001b]0;title\\u0007"');
  expect(screen).not.toContain("\u001b]");
  expect(screen).toMatch(/held\r\n$/);
});

test("Ctrl-C at a question prints the command that resumes", async () => {
  const { flags } = newStore("embedded");
  const terminal = atTerminal([...probe("ask", "Really\u001b[2J?"), "--id", "r", ...flags]);
  await terminal.reply("Really\\u001b[2J?", "\u0003");
  const { code, screen } = await terminal.exited;
  expect([code, offered(screen, "resume")]).toEqual([130, `troupe resume r ${flags.join(" ")}`]);
});

test("at a terminal, run stays for a signal", async () => {
  const { flags, client } = newStore("embedded");
  const terminal = atTerminal([...probe("receive", "go"), "--id", "r", ...flags]);
  await terminal.shows("troupe signal r go JSON");
  const run = (await client()).run("r");
  for (const value of [1, 2]) await run.signal("go", value);
  expect((await terminal.exited).code).toBe(0);
});
