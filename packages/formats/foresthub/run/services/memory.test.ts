import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../../../../../test/support/stores.ts";
import { MemoryFiles } from "./memory.ts";

const NOTES = { id: "notes", label: "notes", description: "", content: "" };

async function opened(folder, mirror = undefined) {
  const files = new MemoryFiles(folder, [NOTES], mirror, () => console);
  onTestFinished(() => files.close());
  await files.open([]);
  return files;
}

const append = (files, run, key) => files.write("notes", { run, key }, (content) => content + key);

test("a repeated write counts once, though another run wrote in between", async () => {
  const folder = temporaryFolder();
  await append(await opened(folder), "first", "a");
  const files = await opened(folder);
  for (const key of ["b", "c"]) await append(files, "second", key);
  await append(files, "first", "a");
  expect((await files.read("notes")).content).toBe("abc");
});

test("a file that names its last write by the key alone keeps it", async () => {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "notes.json"), JSON.stringify({ ...NOTES, content: "a", lastWrite: "a" }));
  const files = await opened(folder);
  for (const key of ["a", "b"]) await append(files, "first", key);
  expect((await files.read("notes")).content).toBe("ab");
});

test("a push that another run's has overtaken is followed by the newest content", async () => {
  const [folder, arrived, held] = [temporaryFolder(), [], []];
  const slow = await opened(folder, {
    async push(_, content) {
      if (held.length === 0) await new Promise((resolve) => held.push(resolve));
      arrived.push(content);
    },
  });
  const quick = await opened(folder, { push: async (_, content) => arrived.push(content) });
  await append(slow, "first", "a");
  await expect.poll(() => held).toHaveLength(1);
  await append(quick, "second", "b");
  await expect.poll(() => arrived).toEqual(["ab"]);
  held[0]();
  await expect.poll(() => arrived).toEqual(["ab", "a", "ab"]);
});
