import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { cli, ROOT } from "../support/processes.ts";
import { newStore, temporaryFolder } from "../support/stores.ts";
import { fixture, json, offered, probe, shell } from "./support.ts";

const run = (args) => cli([...args, ...newStore("embedded").flags]);

test("standard output holds the output alone: text as it is, nothing for undefined", async () => {
  const [text, nothing] = await Promise.all([run(probe("echo", 'a "b"\nc')), run(probe("echo"))]);
  expect(text).toMatchObject({ code: 0, stdout: 'a "b"\nc\n', stderr: expect.stringMatching(/^Run \w+\n$/) });
  expect(nothing).toMatchObject({ code: 0, stdout: "" });
});

test("values that JSON lacks are printed as the nearest JSON", async () => {
  expect(JSON.parse((await run(probe("exotic"))).stdout)).toEqual({
    date: "1970-01-01T00:00:00.000Z",
    map: { a: "1" },
    pairs: [[1, "one"]],
    set: [1, 2],
    big: "1180591620717411303424",
    bytes: "AQID",
    buffer: "aGk=",
    gaps: [null, "NaN"],
  });
});

test("a handler that logs and leaves a timer and a socket open spoils neither the JSON nor the exit", async () => {
  const { code, stdout, stderr } = await run([...probe("untidy"), "--json"]);
  expect([code, JSON.parse(stdout).output]).toEqual([0, "tidy"]);
  expect(stderr).toContain("chatter\nmore chatter\n");
});

test("a handler's stray rejection ends the process with its stack, and with one JSON value", async () => {
  const { code, stdout, stderr } = await run([...probe("stray"), "--json"]);
  expect([code, JSON.parse(stdout)]).toEqual([1, { error: { code: "UNEXPECTED", message: "stray" } }]);
  expect(stderr).toContain("probe.ts");
});

test(
  "a large output arrives whole, a closed pipe is no crash, and a lost result is an error",
  { tags: "slow" },
  async () => {
    const { flags } = newStore("embedded");
    expect((await cli([...probe("large", 500_000), "--id", "r", ...flags])).stdout).toHaveLength(8_000_000);
    const resume = `troupe resume r ${flags.join(" ")}`;
    const [piped, lost] = await Promise.all([
      shell(`(${resume}; echo $? >&2) | head -n 1`),
      shell(`${resume} >/dev/full`),
    ]);
    expect(piped).toMatchObject({ stdout: "0123456789abcde\n", stderr: "Run r\n0\n" });
    expect(lost).toMatchObject({ code: 1, stderr: expect.stringMatching(/^Run r\nOUTPUT_FAILED: [^\n]+\n$/) });
  },
);

test("a failure names its code and executor, and its control characters stay text everywhere", async () => {
  const { flags } = newStore("embedded");
  const failed = await cli([...probe("fail", "bad\u001b[2J\u009b\u202e"), "--id", "r", ...flags]);
  const escaped = "bad\\u001b[2J\\u009b\\u202e";
  expect(failed).toMatchObject({
    code: 1,
    stdout: "",
    stderr: `Run r\nNO_LUCK: Run "r" failed in "probe": ${escaped}\n`,
  });

  const [shown, history, events] = await Promise.all([
    cli(["show", "r", ...flags]),
    cli(["history", "r", ...flags]),
    json(["history", "r", ...flags]),
  ]);
  expect(shown).toMatchObject({ code: 0, stdout: expect.stringMatching(/Status +failed[^]*at .*probe\.ts/) });
  for (const { stdout } of [shown, history]) {
    expect(stdout).toContain(escaped);
    expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  }
  expect(events.at(-1)).toMatchObject({ seq: events.length, type: "run.failed" });
});

test("a flag beats the environment, and may stand before the command", async () => {
  const [data, cwd, nats] = [temporaryFolder(), temporaryFolder(), newStore("nats")];
  const env = { TROUPE_NATS: nats.options.nats, TROUPE_NAMESPACE: nats.options.namespace };
  await Promise.all([
    cli(["--data", data, ...probe("echo"), "--id", "here"], { env, cwd }),
    cli([...probe("echo"), "--id", "there"], { env, cwd }),
  ]);
  const [here, there] = await Promise.all(
    [[], nats.flags].map((flags) => json(["runs", ...flags], { env: { TROUPE_DATA: data }, cwd })),
  );
  expect([here, there]).toMatchObject([[{ id: "here" }], [{ id: "there" }]]);
  expect(existsSync(join(cwd, ".troupe"))).toBe(false);
});

test("a server's password is neither printed nor stored", async () => {
  const server = await startNatsServer({ config: "authorization { user: ann, password: hunter2 }" });
  onTestFinished(server.stop);
  const url = server.url.replace("//", "//ann:hunter2@");
  const flagged = await cli([...probe("approve"), "--id", "r", "--nats", url]);
  expect(offered(flagged.stderr, "resume")).toBe(`troupe resume r --nats ${server.url}`);
  const fromEnvironment = await cli(["resume", "r"], { env: { TROUPE_NATS: url } });
  expect(offered(fromEnvironment.stderr, "resume")).toBe("troupe resume r");
  expect(flagged.stderr + fromEnvironment.stderr).not.toContain("hunter2");

  const troupe = await newStore("nats").client({ nats: url, namespace: "default" });
  expect(await troupe.run("r").source()).toEqual({ files: [fixture("probe")], options: {}, flags: [] });
});

test("graph draws every kind of edge, child workflows as subgraphs, and ids as text", async () => {
  expect((await cli(["graph", fixture("shapes")])).stdout).toMatchInlineSnapshot(`
    "flowchart TD
      in((start)) --> n0
      n0["end"]
      n1["a#34;#93; #45;#45;#62; #60;b#62;#35;1#59;"]
      n2["日本語"]
      n3["joined"]
      subgraph n4["child"]
        n4_in((start)) --> n4_n0
        n4_n0[("end")]
      end
      n5["each"]
      n6["worker"]
      n7["rescue"]
      n0 --> n1
      n0 --> n2
      n3 -- case 1 --> n4
      n3 -- otherwise --> n5
      n0 -. on error .-> n7
      n7 -- when --> n0
      j0{{join}} --> n3
      n1 --> j0
      n2 --> j0
      n5 -. calls .-> n6
    "
  `);
});

test("graph draws a statechart", async () => {
  expect((await cli(["graph", fixture("chart")])).stdout).toMatchInlineSnapshot(`
    "flowchart TD
      in((start)) --> n0
      subgraph n0["pump"]
        n0_s1("idle<br/>on note")
        subgraph n0_s2["running#44; in parallel"]
          subgraph n0_s3["motor"]
            n0_s4("priming<br/>invoke prime")
            n0_s5("#60;b#62;full#60;#47;b#62;")
            n0_s3_in((" ")) --> n0_s4
          end
          subgraph n0_s6["lamp"]
            n0_s7("lit")
            n0_s8("dark")
            n0_s6_in((" ")) --> n0_s7
          end
        end
        n0_s9((("scrapped")))
        n0_in((" ")) --> n0_s1
        n0_any[/"any state"/]
      end
      n0_any -- "scrap" --> n0_s9
      n0_s1 -- "start #91;if#93;" --> n0_s2
      n0_s2 -- "stop" --> n0_s1
      n0_s4 -- "prime done" --> n0_s5
      n0_s7 -- "after 1 h" --> n0_s8
      n1["prime"]
      n0 -. calls .-> n1
    "
  `);
});

test("check accepts sound workflows, and --version and --help answer", async () => {
  const [checked, version, help] = await Promise.all([
    json(["check", fixture("probe"), fixture("shapes")]),
    cli(["--version"]),
    cli(["run", "--help"]),
  ]);
  expect(checked).toMatchObject([
    { workflow: "probe", executors: 1 },
    { workflow: "shapes", executors: 8 },
  ]);
  expect(version.stdout).toBe(`${JSON.parse(readFileSync(`${ROOT}package.json`, "utf8")).version}\n`);
  expect(help).toMatchObject({ code: 0, stdout: expect.stringMatching(/--input[^]*--nats/) });
});
