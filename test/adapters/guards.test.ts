import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { once } from "node:events";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { findOverwrite } from "../../actors/adapters/shell/overwrites.ts";
import { whyNotReadOnly } from "../../actors/adapters/shell/read-only.ts";
import { parseScript } from "../../actors/adapters/shell/syntax.ts";
import { calling } from "../agents/support.ts";
import { acted, newBench, newWorkspace } from "./support.ts";

const RUN = "shell.run-command";
const BY_MODEL = { call: { byModel: true } };
const lines = (text) => text.trim().split(/\n+/);

// The commands in these lists are only judged. None is run.
function judged() {
  const files = { a: "precious\n", b: "other\n", empty: "", "sub/a": "deep\n", "data/store.mdb": "runs", "-ob": "" };
  const { root, outside, path } = newWorkspace(files);
  mkdirSync(path("bare"));
  writeFileSync(join(outside, "secret"), "secret");
  symlinkSync(outside, path("out"));
  symlinkSync("a", path("link"));
  return {
    loss: (script) => findOverwrite(parseScript(script), [root]),
    doubt: (script) => whyNotReadOnly(parseScript(script), root, root),
  };
}

test.each(
  lines(String.raw`
mv b a
mv -f -- b a
mv a sub
mv a sub/
mv -t sub a
mv ? sub
sudo mv b ./sub/../a
cd sub && mv ../b a
sh -c 'mv b a'
echo 'mv b a' | sh
mv b "$target"
ls | xargs mv -t sub
find . -exec mv {} sub \;
ssh host mv x y
cp b a
cp -r sub/. .
install -m 600 b a
ln -sf b a
ln --force b a
sort a > a
sort < a > ./a
cat a | sort > a
sort a | tee a
sort "$f" > $f
: > a
cp /dev/null a
git checkout a
git checkout HEAD a
git checkout main gone
git -C sub checkout a
git checkout '*.ts'
git checkout --theirs x
git mv -f b a
git checkout-index -af
`),
)("%j loses a file's content", async (script) => {
  expect(await judged().loss(script)).toBeTypeOf("string");
});

test.each(
  lines(String.raw`
mv b new
mv b sub
mv b empty
mv -n b a
mv --backup b a
mv "$f" bare
cp b new
cp -r sub bare
ln -s b a
ln -sf b new
ln -sf b link
sort a > new
sort b > a
sort a >> a
sort a | tee -a a
echo a > a
: > new
git checkout main
git checkout -b a main
git mv b new
`),
)("%j loses none", async (script) => {
  expect(await judged().loss(script)).toBeUndefined();
});

test.each(
  lines(String.raw`
ls -la
cat a sub/a link | sort -rn -k 2,2 | uniq -c | head -5
grep -rn --include=*.ts 'a|b' . 2>/dev/null
cd sub && wc -l a* ../b
find . -name '*.ts' -type f -mtime -7
sed -n 1,20p a
git status --short
git log --oneline -5 -- a
git diff HEAD~1 --stat
git branch -a
echo /etc/passwd
`),
)("%j only reads the workspace", async (script) => {
  expect(await judged().doubt(script)).toBeUndefined();
});

test.each(
  lines(String.raw`
touch new
echo x > new
echo x >> a
./ls
python3 -c 'print(1)'
npm test
curl http://127.0.0.1:1/
sh script.sh
PATH=. ls
ls; mkdir new
echo $(mkdir new)
cat $HOME/x
sort -o a b
sort --out=a b
sort *b
uniq b a
sed -i s/a/b/ a
sed -n 'w new' a
find . -fprint new
find . -exec cat {} +
rg --pre ./tool x
date -s now
git commit -m x
git branch new
git -c core.pager=tool log
git diff --output=a
cat ../secret
cat out/secret
cat out/workspace/../secret
cat < ../secret
cat {a,../secret}
cat ../*
cd .. && cat secret
ls ~
cat data/store.mdb
cat d*/*
grep -ra x .
diff -u data sub
`),
)("%j is not known to", async (script) => {
  expect(await judged().doubt(script)).toBeTypeOf("string");
});

describe("a question that depends on the disk", () => {
  test.each([
    [RUN, { command: "mv b a" }, "other\n"],
    [RUN, { command: ": > a" }, ""],
    ["cli.cli-tool", { bin: "cp", args: ["b", "a"] }, "other\n"],
    ["fs.write-file", { path: "a", content: "" }, ""],
  ])("is asked for %s %j, and not where there is no such file", async (use, args, after) => {
    const { start, read } = await newBench({ a: "precious\n", b: "other\n" });
    const run = await start(use, args);
    const [{ id, question }] = (await run.settled()).questions;
    expect([question.kind, read("a")]).toEqual(["confirmation", "precious\n"]);
    await run.answer(id, true);
    await run.output();
    expect(read("a")).toBe(after);

    const fresh = await newBench({ b: "other\n" });
    expect((await (await fresh.start(use, args)).settled()).status).toBe("done");
  });

  test("is still replayed once the file has gone", async () => {
    const { start, path, read } = await newBench({ a: "precious\n", b: "other\n" });
    const run = await start(RUN, { command: "mv b a" });
    const [{ id }] = (await run.settled()).questions;
    rmSync(path("a"));
    await run.answer(id, true);
    await run.output();
    expect(read("a")).toBe("other\n");
  });

  test("saves uncommitted work from git checkout", async () => {
    const { start, root, write, read } = await newBench({ a: "first\n" });
    execFileSync("sh", ["-c", "git init -q && git add a"], { cwd: root });
    write("a", "work\n");
    const run = await start("shell.git", { args: "checkout a" });
    await run.answer((await run.settled()).questions[0].id, false);
    expect([(await run.result()).error.code, read("a")]).toEqual(["ACTION_REFUSED", "work\n"]);
  });
});

test("an HTTP DELETE waits for a verdict", async () => {
  const methods = [];
  const server = createServer((request, response) => (methods.push(request.method), response.end()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${server.address().port}/orders/1`;
  const { start, output } = await newBench();
  for (const run of [await start("http.delete", { url }), await start("http.request", { url, method: "delete" })])
    expect((await run.settled()).questions[0].question.action).toBe(`DELETE ${url}`);
  await output("http.put", { url });
  await output("http.delete", { url }, { yes: true });
  expect(methods).toEqual(["PUT", "DELETE"]);
});

test("a model's command asks unless it only reads, and an author's does not", async () => {
  const script = [
    calling([RUN.replace(".", "__"), { command: "cat a" }], ["cli__cli-tool", { bin: "touch", args: ["new"] }]),
    "Done",
  ];
  const action = ["ai.generate", { model: "m", prompt: "Go", tools: ["shell", "cli"] }];
  const { questions, run, path } = await acted(...action, { files: { a: "text" }, script });
  expect(questions.map(({ question }) => question.action)).toEqual(["touch new"]);
  expect(existsSync(path("new"))).toBe(false);
  await run.answer(questions[0].id, true);
  expect([await run.output(), existsSync(path("new"))]).toEqual([{ text: "Done" }, true]);

  const { output } = await newBench();
  expect((await output(RUN, { command: "touch new" })).exitCode).toBe(0);
  expect((await output(RUN, { command: "touch new" }, { ...BY_MODEL, yes: true })).exitCode).toBe(0);
});

test.each([".troupe", "deep/runs", "."])("a store in %j is no part of the workspace", async (folder) => {
  const { root, path } = newWorkspace({ "notes.txt": "runs" });
  const { output, error } = await newBench({}, { data: path(folder) });
  const options = { ...BY_MODEL, workspace: root, yes: true };
  const file = join(folder, "store.mdb");
  symlinkSync(file, path("link"));
  for (const [use, args] of [
    ["fs.read-file", { path: file, encoding: "latin1" }],
    ["fs.read-file", { path: "link", encoding: "base64" }],
    ["fs.write-file", { path: file, content: "x" }],
    ["fs.write-file", { path: join(folder, "nodes/x"), content: "x" }],
    ["fs.edit-file", { path: file, oldString: "a", newString: "b" }],
    ["fs.delete-file", { path: `${file}-lock` }],
    ["fs.grep", { path: file, pattern: "." }],
    ["utility.download", { path: file, url: "http://127.0.0.1:1/" }],
  ])
    expect((await error(use, args, options)).code, use).toBe("OUTSIDE_WORKSPACE");
  const { paths } = await output("fs.glob", { pattern: "**", dot: true }, options);
  expect(paths.filter((each) => each !== ".gitignore")).toEqual(["notes.txt"]);
  expect(JSON.stringify(await output("fs.list-dir", {}, options))).not.toMatch(/troupe|store\.mdb|nodes/);
});

test("a model cannot change what git would run", async () => {
  const { error, output } = await newBench({ ".git/config": "[core]" });
  expect((await error("fs.write-file", { path: ".git/config", content: "x" }, BY_MODEL)).code).toBe(
    "OUTSIDE_WORKSPACE",
  );
  await output("fs.write-file", { path: ".gitignore", content: "x" }, BY_MODEL);
  await output("fs.write-file", { path: ".git/config", content: "x" });
});

describe("text in another encoding", () => {
  const WINDOWS = Buffer.from("Caf\xe9 \x805\nplain\n", "latin1");

  test("is refused as a command's output, unless its encoding is named", async () => {
    const { error, output } = await newBench({ "win.csv": WINDOWS });
    const command = "cat win.csv";
    expect((await error(RUN, { command })).code).toBe("INVALID_OUTPUT");
    expect((await output(RUN, { command, encoding: "latin1" })).stdout).toBe("Café €5\nplain\n");
    expect((await output(RUN, { command, encoding: "base64" })).stdout).toBe(WINDOWS.toString("base64"));
    expect((await output(RUN, { command: `${command} >&2` })).stderr).toBe("Caf\\xe9 \\x805\nplain\n");
  });

  test("is searched only where the answer does not depend on it", async () => {
    const { error, output } = await newBench({ "win.csv": WINDOWS });
    expect((await output("fs.grep", { pattern: "plain" })).matches).toHaveLength(1);
    for (const pattern of ["€5", "Caf"]) expect((await error("fs.grep", { pattern })).message).toMatch("win.csv");
    expect((await output("fs.grep", { pattern: "€5", encoding: "latin1" })).matches[0].text).toBe("Café €5");
  });

  test("is written exactly, or not at all", async () => {
    const { error, output, path } = await newBench();
    await output("fs.write-file", { path: "a", content: "Café €5\nplain\n", encoding: "latin1" });
    expect((await output("fs.read-file", { path: "a", encoding: "latin1" })).content).toBe("Café €5\nplain\n");
    expect((await error("fs.write-file", { path: "a", content: "Łódź", encoding: "latin1" })).message).toMatch("Ł");
    for (const content of ["data:image/png;base64,AAAA", "AA==AA=="])
      expect((await error("fs.write-file", { path: "a", content, encoding: "base64" })).message).toMatch("Base64");
    expect(readFileSync(path("a"))).toEqual(WINDOWS);
  });
});
