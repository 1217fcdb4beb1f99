import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { ROOT, start } from "../support/processes.ts";
import { temporaryFolder } from "../support/stores.ts";

describe("the JSON Schemas", () => {
  const stored = (name) => JSON.parse(readFileSync(`${ROOT}schemas/${name}.schema.json`, "utf8"));

  test("are those that `node scripts/schemas.mjs` writes", async () => {
    const folder = temporaryFolder();
    expect(await start(process.execPath, ["scripts/schemas.mjs", folder]).exited).toMatchObject({ code: 0 });
    const names = readdirSync(folder);
    expect(names).toEqual(readdirSync(`${ROOT}schemas`).filter((name) => name.endsWith(".schema.json")));
    for (const name of names)
      expect(stored(name.split(".")[0]), name).toEqual(JSON.parse(readFileSync(`${folder}/${name}`, "utf8")));
  });
});
