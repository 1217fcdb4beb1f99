import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { readArtifact } from "troupe";
import { describe, expect, test } from "vitest";
import { newStore, temporaryFolder } from "../../support/stores.ts";
import { calling, pipeline, play } from "./support.ts";

const team = (spec = {}) =>
  pipeline(
    [
      { role: "write", outputArtifacts: [{ name: "report.md", contentType: "text/markdown" }, { name: "absent.txt" }] },
      {
        role: "read",
        dependsOn: ["write"],
        inputs: { at: '{{ index .steps.write.artifacts "report.md" }}' },
        inputArtifacts: { source: "write.report.md" },
      },
    ],
    spec,
  );

function baseWith(content) {
  const base = temporaryFolder();
  mkdirSync(join(base, "write"));
  writeFileSync(join(base, "write", "report.md"), content);
  return base;
}

describe("an artifact", () => {
  test("goes from its step's folder to the back end, and on to a later step", async () => {
    const [store, artifactBaseDir] = [newStore("embedded"), baseWith("# Findings")];
    const { step, promptsOf } = await play(team(), {}, { artifactBaseDir, ...store.options });
    const { "report.md": location, ...others } = step("write").artifacts;
    expect(others).toEqual({});
    expect(promptsOf("read")).toEqual([
      `at: ${location}\n\n<swarm:artifact name="source">\n<content>\n# Findings\n</content>\n</swarm:artifact>`,
    ]);
    expect(readFileSync(join(artifactBaseDir, "read", "source"), "utf8")).toBe("# Findings");
    expect(String(await readArtifact(await store.client(), location))).toBe("# Findings");
  });

  test("can be written by the model, and rewritten on a retry", async () => {
    const retried = team();
    retried.spec.pipeline[0].validate = { contains: "good", onFailure: "retry" };
    const writing = (content) => calling("write_artifact", { name: "report.md", content });
    const { promptsOf } = await play(retried, { write: [writing("first"), "bad", writing("second"), "good"] });
    expect(promptsOf("read")[0]).toContain("\nsecond\n");
  });

  test.each(["the node", "the file"])("goes to a folder that %s names, whatever its bytes", async (who) => {
    const [folder, bytes] = [temporaryFolder(), Buffer.from([0, 255, 1])];
    const [spec, artifactStore] =
      who === "the file" ? [{ artifactStore: { type: "local", local: { path: folder } } }] : [{}, folder];
    const { step, promptsOf } = await play(
      team(spec),
      {},
      { id: "../r", artifactStore, artifactBaseDir: baseWith(bytes) },
    );
    const path = join(folder, "..%2Fr", "write", "report.md");
    expect(readFileSync(path)).toEqual(bytes);
    expect(step("write").artifacts).toEqual({ "report.md": pathToFileURL(path).href });
    expect(promptsOf("read")[0]).toContain("A file of 3 bytes");
  });

  test("goes to the user's own store", async () => {
    const kept = new Map();
    const artifactStore = {
      put: (key, bytes, { contentType }) => (kept.set(`mine:${key}`, `${contentType} ${bytes}`), `mine:${key}`),
      get: (location) => kept.get(location),
    };
    const { step, promptsOf } = await play(team(), {}, { id: "r", artifactStore, artifactBaseDir: baseWith("Text") });
    expect(step("write").artifacts).toEqual({ "report.md": "mine:r/write/report.md" });
    expect(promptsOf("read")[0]).toContain("text/markdown Text");
  });

  test("that cannot be stored fails its step", async () => {
    const artifactStore = { put: () => Promise.reject(new Error("Full.")), get: () => undefined };
    const { run, step } = await play(team(), {}, { artifactStore, artifactBaseDir: baseWith("Text") });
    expect([run.phase, step("write").message]).toEqual(["Failed", expect.stringContaining("was not stored: Full.")]);
  });
});
