import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { freshCli } from "../support/processes.ts";
import { flowGiving, project } from "./support.ts";

const env = { TROUPE_DOTENV: "" };

test("the current folder's .env lies under the real environment, and its secrets are neither shown nor stored", async () => {
  const secret = "plum-tree-47-lantern";
  const lines = ["export TROUPE_DATA=kept", "  ", "A='from file' # why", "B=file", "C=file", `SHOP_TOKEN=${secret}`];
  const cwd = project({
    ".env": Buffer.from(`\uFEFF${lines.join("\r\n")}`, "utf16le"),
    "flows/.env": "D=beside",
    "flows/flow.mjs": flowGiving("Promise.reject(new Error(JSON.stringify([A, B, C, D, SHOP_TOKEN])))", {
      head: "const { A, B, C, D, SHOP_TOKEN } = process.env;",
    }),
  });
  const { stdout, stderr } = await freshCli(["run", "flows/flow.mjs", "--json"], {
    cwd,
    env: { ...env, B: "real", C: "" },
  });

  expect(JSON.parse(stdout).error.message).toBe('["from file","real","",null,"[CREDENTIAL]"]');
  expect(stderr + readFileSync(join(cwd, "kept/store.mdb"), "latin1")).not.toContain(secret);
  expect(existsSync(join(cwd, ".troupe"))).toBe(false);
});

test("a .env that is no text is refused, unless it is turned off or is a folder", async () => {
  const cwd = project({ ".env": Buffer.from("A=1\nB=caf\xe9", "latin1"), "python/.env/pyvenv.cfg": "" });
  const [refused, off, folder] = await Promise.all([
    freshCli(["runs"], { cwd, env }),
    freshCli(["runs"], { cwd, env: { TROUPE_DOTENV: "off" } }),
    freshCli(["runs"], { cwd: join(cwd, "python"), env }),
  ]);
  expect(refused.stderr).toBe("INVALID_INPUT: .env is not UTF-8 text, at line 2, column 6.\n");
  expect([refused.code, off.code, folder.code]).toEqual([2, 0, 0]);
});
