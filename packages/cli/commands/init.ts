import { existsSync, lstatSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { TroupeError } from "#troupe";
import { messageOf } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { commandLine } from "../print/shell.ts";
import { table } from "../print/text.ts";
import { DEFAULT_FILES } from "../source.ts";
import { STARTER, starterTest, TSCONFIG } from "../starter.ts";

const TEST_FILE = "workflow.test.mjs";

function isEsmProject(): boolean {
  try {
    return (JSON.parse(readFileSync("package.json", "utf8").trim()) as { type?: unknown }).type === "module";
  } catch {
    return false;
  }
}

function plan(): Map<string, string> {
  const configured = existsSync("tsconfig.json");
  // A CommonJS project's own settings may forbid `import` in a .ts file. None forbids it in a .mts file.
  const file = configured && !isEsmProject() ? "workflow.mts" : "workflow.ts";
  const files = new Map([
    [file, STARTER],
    [TEST_FILE, starterTest(file)],
  ]);
  return configured ? files : files.set("tsconfig.json", TSCONFIG);
}

/** Writes all the files or none. */
function write(files: Map<string, string>): void {
  const taken = [...DEFAULT_FILES, TEST_FILE].find((file) => lstatSync(file, { throwIfNoEntry: false }));
  if (taken) throw new TroupeError("FILE_EXISTS", `${taken} exists already. Nothing was written.`);

  const written: string[] = [];
  for (const [file, text] of files) {
    try {
      writeFileSync(file, text, { flag: "wx" });
      written.push(file);
    } catch (cause) {
      const exists = (cause as NodeJS.ErrnoException).code === "EEXIST";
      for (const each of exists ? written : [...written, file].filter(existsSync)) rmSync(each);
      throw new TroupeError(exists ? "FILE_EXISTS" : "OUTPUT_FAILED", `Cannot write ${file}: ${messageOf(cause)}`, {
        cause,
      });
    }
  }
}

export function init(cli: Cli): void {
  cli
    .command("init")
    .description("write a starter workflow and its test into this folder")
    .action(() => {
      const files = plan();
      write(files);
      const names = [...files.keys()];
      const next = table([
        ["Run it:", commandLine("run")],
        ["Test it:", "node --test"],
      ]);
      cli.output.result({ files: names }, () => `Wrote ${names.join(", ")}.\n\n${next}`);
    });
}
