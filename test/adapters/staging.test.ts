import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { settleEdits, stagedEdits } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect, test } from "vitest";
import { storage } from "#core";
import { BACKENDS, newStore } from "../support/stores.ts";
import { calling } from "../agents/support.ts";
import { acted, acting, newWorkspace } from "./support.ts";

const CODER = ["ai.generate", { model: "gpt-4o-mini", prompt: "Edit.", tools: ["fs", "shell"] }];
const write = (path, content) => ["fs__write-file", { path, content }];
const edit = (path, oldString, newString) => ["fs__edit-file", { path, oldString, newString }];
const remove = (path) => ["fs__delete-file", { path }];
const statuses = (edits) => edits.map(({ path, status }) => `${path} ${status}`);

test("a model's changes are not made, its later reads see them, and each file has one net edit", async () => {
  const files = { a: "one\n", b: "two\n", same: "x" };
  const script = [
    calling(edit("a", "one", "1"), write("new/c", "three"), remove("b"), edit("./a", "1", "uno")),
    calling(write("brief", "x"), remove("brief"), write("same", "x")),
    calling(
      ["fs__read-file", { path: "a" }],
      ["fs__read-file", { path: "b" }],
      ["fs__glob", { pattern: "**" }],
      ["fs__grep", { pattern: "t|u" }],
      ["fs__list-dir", {}],
    ),
    "Done.",
  ];
  const { troupe, run, calls, path, read, status } = await acted(...CODER, { files, script, stage: true });
  expect([status, readdirSync(path(".")), read("a")]).toEqual(["done", ["a", "b", "same"], "one\n"]);
  expect(calls[3].messages.slice(-5).map(({ content }) => content)).toEqual([
    '{"content":"uno\\n"}',
    expect.stringContaining("does not exist"),
    '{"paths":["a","new/c","same"]}',
    '{"matches":[{"path":"a","line":1,"text":"uno"},{"path":"new/c","line":1,"text":"three"}],"truncated":false}',
    '{"entries":[{"name":"a","type":"file"},{"name":"new","type":"directory"},{"name":"same","type":"file"}]}',
  ]);

  const edits = await stagedEdits(troupe, run.id);
  expect(edits).toMatchObject([
    { id: "e1", path: "a", kind: "modify", before: "one\n", after: "uno\n", status: "pending" },
    { path: "new/c", kind: "create", before: null },
    { path: "b", kind: "delete", after: null },
  ]);
  const copy = newWorkspace(files);
  execFileSync("git", ["apply"], { cwd: copy.root, input: edits.map(({ diff }) => diff).join("") });
  await settleEdits(troupe, run.id, { apply: true });
  for (const each of [copy, { path, read }])
    expect([each.read("a"), each.read("new/c"), existsSync(each.path("b"))]).toEqual(["uno\n", "three", false]);
});

test("a file that appeared, or came to lie behind a link, is a conflict; a bad verdict changes nothing", async () => {
  const script = [calling(write("made", "model"), write("dir/a", "model"), write("fine", "model")), "Done."];
  const {
    troupe,
    run,
    outside,
    path,
    read,
    write: put,
  } = await acted(...CODER, { files: { "dir/a": "old" }, script, stage: true });
  const settle = (verdicts) => settleEdits(troupe, run.id, verdicts);
  await expect(settle({ apply: ["fine", "absent"] })).rejects.toThrow("There are: e1 (made)");
  await expect(settle({ apply: ["fine"], reject: ["e3"] })).rejects.toThrow("both");
  expect(existsSync(path("fine"))).toBe(false);

  put("made", "person");
  renameSync(path("dir"), join(outside, "dir"));
  symlinkSync("../dir", path("dir"));
  expect(statuses(await settle({ apply: true }))).toEqual(["made conflict", "dir/a conflict", "fine applied"]);
  expect([read("made"), read("dir/a")]).toEqual(["person", "old"]);
  await expect(settle({ reject: ["fine"] })).rejects.toThrow("already applied");
  expect(statuses(await settle({ reject: true }))).toEqual(["made rejected", "dir/a rejected", "fine applied"]);
});

test.each(BACKENDS)("on %s, edits outlive their run's node, and go when it is pruned", async (backend) => {
  const { root } = newWorkspace();
  const store = newStore(backend);
  const flow = acting(...CODER);
  const node = await store.node(flow, scriptedModel([calling(write("a", "x"), write("empty", "")), "Done."]).settings);
  await (await node.start(flow, null, { id: "r", options: { workspace: root, stage: true } })).output();
  await node.close();
  const client = await store.client();
  expect(await stagedEdits(client, "r")).toMatchObject([{ after: "x" }, { after: "", kind: "create" }]);
  await client.prune({ olderThanMs: 0 });
  expect(await client.service(storage).read("edits", { run: "r" })).toBeUndefined();
  await expect(stagedEdits(client, "absent")).rejects.toMatchObject({ code: "UNKNOWN_RUN" });
});
