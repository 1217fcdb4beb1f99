// @module-tag slow
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ROOT } from "../support/processes.ts";
import { temporaryFolder } from "../support/stores.ts";
import { blocksOf } from "./pages.ts";
import { reader } from "./reader.ts";

const GREETINGS = "Hello, Ada! Hello, Grace!\n";
const INSTALL_MS = 900_000;
// The compiler looks for types only from the project's folder, so ours is as good as one installed there.
const TYPE_CHECK = `node "${ROOT}node_modules/typescript/bin/tsc" --noEmit`;
const [INSTALL, ...LESSONS] = blocksOf("docs/tutorial.md");

const CPU_WORKFLOW = `import { isMainThread } from "node:worker_threads";
import { executor, workflow } from "troupe";

const square = executor({ id: "square", cpu: true, execute: (n: number) => ({ square: n * n, isMainThread }) });
export default workflow("cpu").start(square).build();
`;

function newcomer(variables = {}) {
  const user = reader(temporaryFolder(), variables);
  onTestFinished(user.leave);
  return user;
}

/** Gives what `troupe doctor` said. */
async function takeLessons(user) {
  const printed = await user.follow(LESSONS);
  expect(printed.get("npx troupe init")).toContain("npx troupe run");

  const url = /^http:\/\/127\.0\.0\.1:\d+$/m.exec(user.said())[0];
  expect((await fetch(url)).headers.get("content-type")).toContain("text/html");
  expect(await (await fetch(`${url}/api/runs/p2`)).text()).toContain("For your backpack");
  await user.leave();
  return printed.get("npx troupe doctor");
}

describe("from npm pack", { timeout: INSTALL_MS }, () => {
  let work;
  beforeAll(async () => {
    work = mkdtempSync(join(tmpdir(), "troupe-test-"));
    await reader(ROOT).run(`npm pack --ignore-scripts --pack-destination "${work}"`);
    const TROUPE_PACKAGE = join(work, readdirSync(work)[0]);
    mkdirSync(join(work, "project"));
    await reader(join(work, "project"), { TROUPE_PACKAGE }).follow([INSTALL]);
  }, INSTALL_MS);
  afterAll(() => rmSync(work, { recursive: true, force: true }));

  /** A copy of the one installation, with hard links for its modules. */
  async function installed() {
    const user = newcomer();
    await user.run(`cp "${work}"/project/*.json . && cp -al "${work}/project/node_modules" .`);
    return user;
  }

  test("the tutorial works, and the starter runs, type-checks and passes its test", async () => {
    const user = await installed();
    const { cwd, run } = user;
    await takeLessons(user);

    for (const type of ["commonjs", "module"]) {
      if (type === "module") await run("npm pkg set type=module");
      const [greetings, tests] = await Promise.all([
        run(`npx troupe run ${type === "module" ? "workflow.ts" : ""}`),
        run("node --test --test-reporter=tap"),
        run(TYPE_CHECK),
      ]);
      expect(greetings).toBe(GREETINGS);
      expect(tests).toContain("# pass 3");

      writeFileSync(join(cwd, "cpu.ts"), CPU_WORKFLOW);
      expect(JSON.parse(await run("npx troupe run cpu.ts --input 7"))).toEqual({ square: 49, isMainThread: false });
      rmSync(join(cwd, "cpu.ts"));
    }
  });

  test("without the optional native modules, the tutorial works and doctor says what is unavailable", async () => {
    const user = await installed();
    // This is what npm does with an optional package that fails to build.
    await user.run(
      "cd node_modules && rm -rf serialport @serialport onoff epoll @napi-rs msgpackr-extract @msgpackr-extract",
    );
    const doctor = await takeLessons(user);
    for (const feature of ["serial ports", "GPIO through sysfs", "keys in the system's keyring"]) {
      expect(doctor).toContain(`Unavailable: ${feature}`);
    }
  });
});

test("from a git URL, on a machine with no compiler, the tutorial works", { timeout: INSTALL_MS }, async () => {
  // A repository of its own, so that this tests the files as they are, and works in a copy that has no history.
  const repository = newcomer();
  const git = `git --work-tree "${ROOT}" -c user.name=test -c user.email=test@localhost`;
  await repository.run(`git init -q && ${git} add --all && ${git} commit -q --no-gpg-sign --no-verify -m Snapshot`);

  const user = newcomer({ TROUPE_PACKAGE: `git+file://${repository.cwd}`, CC: "false", CXX: "false" });
  await user.follow([INSTALL]);
  expect(readdirSync(join(user.cwd, "node_modules/troupe/dist/packages/console"))).toContain("main.js");
  expect(await takeLessons(user)).toContain("Unavailable: GPIO through sysfs");
  expect(await user.run("npx troupe run")).toBe(GREETINGS);
  await user.run(TYPE_CHECK);
});
