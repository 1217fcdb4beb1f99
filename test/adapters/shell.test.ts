import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { CommandText } from "#actors/adapters";
import { judgeScript } from "../../actors/adapters/shell/destructive.ts";
import { fillArguments, fillCommand } from "../../actors/adapters/shell/fill.ts";
import { command, customEvents, newBench, newWorkspace } from "./support.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";

const RUN = "shell.run-command";
const AWKWARD = ["a; touch x", "$(touch x)", "`touch x`", `'"`, "a  b", "*", "\\", "a\ntouch x", "", "$HOME", "é 🙂"];

/** Places for a value `%`, each of which prints `<value>`. */
const PLACES = [
  "printf '<%s>' §",
  "printf '<%s>' '§'",
  'printf "<%s>" "§"',
  "printf %s '<§>'",
  'printf %s "<§>"',
  "printf %s \\<§\\>",
  'v=§; printf "<%s>" "$v"',
  `printf %s "$(printf '<%s>' "§")"`,
  `printf %s "\`printf '<%s>' §\`"`,
  'printf "<%s>" "${unset:-§}"',
  "# it's §\nprintf '<%s>' §",
  `f() { printf '<%s>' §; }; f other`,
  `printf %s "$(case a in a) printf '<%s>' §;; esac)"`,
  `sh -c "printf '<%s>' §"`,
  `sh -c 'printf "<%s>" "§"'`,
  `sh -c "sh -c 'printf %s \\"<§>\\"'"`,
  `sh -c 'printf "<%s>" "$1"' _ §`,
  `eval "printf '<%s>' §"`,
  `sh <<END\nprintf '<%s>' §\nEND`,
  `printf %s "$(cat <<END\n<§>\nEND\n)"`,
  `printf %s "$(cat <<'END'\n<§>\nEND\n)"`,
];

const at = (place, value) => {
  const texts = place.split("§");
  return new CommandText(
    texts,
    texts.slice(1).map(() => value),
  );
};

test.each(PLACES)("a value is plain text in %j", (place) => {
  const { root } = newWorkspace();
  for (const value of AWKWARD) {
    const { script, shown } = fillCommand(at(place, value));
    expect(execFileSync("sh", ["-c", script], { cwd: root, encoding: "utf8" })).toBe(`<${value}>`);
    expect(judgeScript(shown)).toBeUndefined();
  }
  expect(readdirSync(root)).toEqual([]);
});

test("so is any mix of the shell's own characters", () => {
  const { root } = newWorkspace();
  const values = fc.string({ unit: fc.constantFrom(..."'\"`$\\(){}<>|&;#*!~= \n\tx"), maxLength: 12 });
  const cases = fc.sample(fc.tuple(fc.constantFrom(...PLACES), values), { seed: 5, numRuns: 300 });
  const scripts = cases.map(([place, value]) => fillCommand(at(place, value)).script);
  // A shell starts the 300 shells much more quickly than this process can.
  const each = String.raw`for script; do sh -c "$script" || exit; printf '\0'; done`;
  const printed = execFileSync("sh", ["-c", each, "sh", ...scripts], { cwd: root, encoding: "utf8" });
  expect(printed.split("\0")).toEqual([...cases.map(([, value]) => `<${value}>`), ""]);
});

test("a list gives one argument each, and an empty one gives none", async () => {
  const { output } = await newBench();
  for (const place of ["§", '"§"', "'§'"]) {
    const printed = async (value) => (await output(RUN, { command: at(`printf '<%s>' ${place} end`, value) })).stdout;
    expect(await printed(["a b", "'", 3, { c: true }])).toBe(`<a b><'><3><{"c":true}><end>`);
    expect(await printed([])).toBe("<end>");
  }
  expect((await output(RUN, { command: command`v=${["a", "pwd"]}; echo $v` })).stdout).toBe("a pwd\n");
  expect((await output(RUN, { command: at('echo "$§" $§ $((§ + 1))', 5) })).stdout).toBe("$5 $5 6\n");
  const many = Array.from({ length: 20_000 }, (_, index) => `file ${index}`);
  expect((await output(RUN, { command: command`set -- ${many}; echo $#` })).stdout).toBe("20000\n");
});

test("a value that cannot be an argument fails the node", async () => {
  const { error } = await newBench();
  expect((await error(RUN, { command: command`ls ${undefined}/old` })).message).toMatch("has no value");
  expect((await error(RUN, { command: command`ls ${"a\0b"}` })).message).toMatch("NUL");
  expect((await error(RUN, { command: at("echo $((§))", "a[$(touch x)]") })).message).toMatch("whole number");
  expect((await error(RUN, { command: at("cat <<'E'\n§\nE", "E\ntouch x") })).message).toMatch("here-document");
});

test("args are split like a shell's words, and nothing in them is expanded", async () => {
  expect(fillArguments("a", command`"b c" 'd e' f\ g $HOME * ; "" --x=${"1 2"} "${["p q", "r"]}" ${[]} ${""}`)).toEqual(
    ["a", "b c", "d e", "f g", "$HOME", "*", ";", "", "--x=1 2", "p q", "r", ""],
  );
  expect(() => fillArguments("a", "'b")).toThrow("do not close");
  const { output } = await newBench();
  const quoted = await output("shell.git", { args: command`rev-parse --sq-quote ${"a; touch x"}` });
  expect(quoted).toEqual({ stdout: " 'a; touch x'\n", stderr: "", exitCode: 0 });
});

test("a command gives its streams and exit code, logs its lines, and is audited", async () => {
  const { start, path } = await newBench({ "sub/a": "" });
  const run = await start(RUN, { command: "pwd; cat >&2", cwd: "sub", stdin: "one\ntwo" });
  expect(await run.output()).toEqual({ stdout: `${path("sub")}\n`, stderr: "one\ntwo", exitCode: 0 });
  const logged = await customEvents(run, "node_log");
  expect(logged.filter(({ stream }) => stream === "stderr").map(({ line }) => line)).toEqual(["one", "two"]);
  expect(await customEvents(run, "command")).toEqual([{ node: "node", command: "pwd; cat >&2", cwd: "sub" }]);

  const chatty = await start(RUN, { command: "seq 5000" });
  expect((await chatty.output()).stdout).toMatch(/\n5000\n$/);
  expect(await customEvents(chatty, "node_log")).toHaveLength(501);
});

test("a command that fails, fails its node with what it said", async () => {
  const { error, output } = await newBench();
  expect(await error(RUN, { command: "echo broken >&2; exit 4" })).toMatchObject({
    code: "COMMAND_FAILED",
    message: "The command exited with code 4: broken",
    details: { exitCode: 4, stderr: "broken\n" },
  });
  expect(await output(RUN, { command: "exit 4", allowFailure: true })).toMatchObject({ exitCode: 4 });
  expect(await error(RUN, { command: "pwd", cwd: ".." })).toMatchObject({ code: "OUTSIDE_WORKSPACE" });
  expect((await error("cli.cli-tool", { bin: "./absent" })).message).toBe("The program ./absent was not found.");
});

test("the environment is scrubbed unless the author says otherwise", async () => {
  vi.stubEnv("SOME_TOKEN", "secret");
  vi.stubEnv("LC_PAPER", "C");
  onTestFinished(() => vi.unstubAllEnvs());
  const { output } = await newBench();
  const seen = async (env) => (await output(RUN, { command: 'echo "$SOME_TOKEN|$LC_PAPER|$ADDED"', env })).stdout;
  expect(await seen()).toBe("|C|\n");
  expect(await seen("inherit")).toBe("secret|C|\n");
  expect(await seen({ ADDED: 1 })).toBe("|C|1\n");
});

function isAlive(pid) {
  try {
    return !/\) [ZX]/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

test.each([
  ["a cancel", "wait", () => ({}), "CANCELLED"],
  ["the time limit", "wait", (timeoutMs) => ({ timeoutMs }), "TIMEOUT"],
  ["the output limit", "yes", () => ({ maxOutputBytes: 1000 }), "OUTPUT_TOO_LARGE"],
])("%s kills the whole process group", async (_, then, limits, code) => {
  await withEnoughTime(250, async (ms) => {
    const { start, path, read } = await newBench();
    const run = await start(RUN, {
      command: `trap '' TERM; sleep 600 & echo $! > p; mv p pid; ${then}`,
      ...limits(ms),
    });
    if (code === "CANCELLED") {
      await expect.poll(() => existsSync(path("pid"))).toBe(true);
      await run.cancel();
    }
    expect((await run.result()).error.code).toBe(code);
    if (!existsSync(path("pid"))) return TOO_SLOW;
    await expect.poll(() => isAlive(read("pid").trim())).toBe(false);
  });
});

test("cli runs a program with no shell, and reads the JSON that it prints", async () => {
  const { output } = await newBench();
  const echo = (...args) => output("cli.cli-tool", { bin: "echo", args });
  expect(await echo("$(touch x)", ["a", 1])).toEqual({ stdout: "$(touch x) a 1\n", stderr: "", exitCode: 0 });
  expect(await echo({ size: 3, exitCode: 9 })).toMatchObject({ size: 3, exitCode: 0, json: { exitCode: 9 } });
});

test("a command is judged with its placeholders filled, and waits for a verdict", async () => {
  const { start, path, output } = await newBench({ "a b": "", kept: "", allowed: "" });
  const approved = await start(RUN, { command: command`${"rm"} ${"a b"}` });
  const [{ id, question }] = (await approved.settled()).questions;
  expect(question).toMatchObject({ kind: "confirmation", node: "node", action: "rm 'a b'" });
  expect(existsSync(path("a b"))).toBe(true);
  await expect(approved.answer(id, "yes")).rejects.toMatchObject({ code: "INVALID_ANSWER" });
  await approved.answer(id, true);
  await approved.output();
  expect(existsSync(path("a b"))).toBe(false);

  const refused = await start(RUN, { command: command`sh -c ${"rm kept"}` });
  await refused.answer((await refused.settled()).questions[0].id, false);
  expect((await refused.result()).error.code).toBe("ACTION_REFUSED");

  await output("cli.cli-tool", { bin: "find", args: "allowed -delete" }, { yes: true });
  expect(readdirSync(path("."))).toEqual(["kept"]);
});
