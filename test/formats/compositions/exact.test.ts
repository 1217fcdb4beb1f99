import { describe, expect, test } from "vitest";
import { asking, packOf, simulated } from "./support.ts";
import { compiled } from "../../files/stored-source.ts";

test("a composition fails on a reply that is cut at the token limit", async () => {
  const script = [{ text: "The safe dose is 1", finishReason: "length" }];
  expect((await simulated(packOf([asking("a")]), "hi", { script })).error.code).toBe("MODEL_TRUNCATED");
});

test("a schema file that was emptied is refused, where it would check nothing", () =>
  expect(
    simulated(packOf([asking("a", { output_schema: "a.json" })]), "hi", { files: { "a.json": "" } }),
  ).rejects.toThrow("a.json is empty"));

describe("a source that an earlier release stored still compiles", () => {
  test("with a file beside it that would now be refused", async () => {
    const pack = packOf([asking("a", { output_schema: "a.yaml" })]);
    const beside = [["a.yaml", "{ type: object, description: One, two }"]];
    expect((await compiled("composition", pack, { composition: "main" }, beside)).name).toBe("main");
  });
});
