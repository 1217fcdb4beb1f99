import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "troupe";
import { expect } from "vitest";
import { stringify } from "yaml";
import { freshCli } from "../support/processes.ts";
import { folderWith } from "./support.ts";

export const SECRET = "Zq81notReal4x";

const folderOf = (documents) =>
  folderWith({
    "w.yaml": [documents]
      .flat()
      .map((each) => stringify(each))
      .join("---\n"),
  });

export const recipeOf = async (documents) =>
  (await load(join(folderOf(documents), "w.yaml"), { onWarning: () => undefined })).recipe;

/** A folder with one workflow, whose run `r` is stored but not yet worked on. */
export async function detached(documents, ...flags) {
  const cwd = folderOf(documents);
  const troupe = (...args) => freshCli(args, { cwd, env: { TROUPE_KEYRING: "off" } });
  expect(await troupe("run", "w.yaml", "--id", "r", "--detach", ...flags)).toMatchObject({ code: 0 });
  return { cwd, troupe, stored: () => readFileSync(join(cwd, ".troupe/store.mdb"), "latin1") };
}
