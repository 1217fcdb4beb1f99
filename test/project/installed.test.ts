import { expect, test } from "vitest";
import { ROOT, start } from "../support/processes.ts";
import { flowGiving, project } from "./support.ts";

test("pnpm's install loads a project's files, and serves a bundle that leaves it out", { tags: "slow" }, async () => {
  const cwd = project({
    "package.json": { private: true },
    "tsconfig.json": { compilerOptions: { paths: { "@/*": ["./src/*"] } } },
    "src/box.ts": "export class Box { size = 6; }",
    "src/flow.ts": flowGiving("new Box().size", { cpu: true, head: 'import { Box } from "@/box";' }),
    "src/server.ts": `import { open } from "troupe";
      import flow from "@/flow";
      void open().then(async (troupe) => {
        console.log(await (await troupe.start(flow)).output());
        await troupe.close();
      });`,
  });
  async function sh(line) {
    const { code, stdout, stderr } = await start("sh", ["-c", line], { cwd }).exited;
    expect(code, stdout + stderr).toBe(0);
    return stdout.trim();
  }
  await sh(`npm pack --ignore-scripts --silent "${ROOT}" && npx --yes pnpm@10 add --ignore-scripts ./troupe-*.tgz`);

  expect(await sh("node_modules/.bin/troupe run src/flow.ts")).toBe("6");
  const bundle = `"${ROOT}node_modules/.bin/esbuild" src/server.ts --bundle --platform=node --external:troupe`;
  expect(await sh(`${bundle} --outfile=out/server.cjs && node out/server.cjs`)).toBe("6");
  expect(await sh(`${bundle} --format=esm --minify --outfile=out/server.mjs && node out/server.mjs`)).toBe("6");
});
