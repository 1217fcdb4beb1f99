// `npm run board`. Exits with 1 if a check failed, and with 2 if an option is wrong.
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { ensurePackages } from "../scripts/programs.mjs";
import { checkDevices } from "./devices.mjs";
import { makeRootDisk } from "./disks.mjs";
import { ensureKernel } from "./kernel.mjs";
import { cutPower } from "./power.mjs";

const PARTS = { devices: checkDevices, power: cutPower };
const STORES = ["embedded", "leaf"];

function count(text) {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number, at least 1.");
}
const some = (flags, description, choices) => new Option(flags, description).choices(choices).default(choices);

const options = new Command("npm run board --")
  .description("Tests Troupe's drivers on a real Linux kernel in QEMU, and cuts its power.")
  .addOption(some("--parts <parts...>", "only these parts", Object.keys(PARTS)))
  .option("--only <text>", "only the checks of devices whose titles hold this text")
  .option("--cuts <n>", "how many times the power is cut", count, 100)
  .option("--boards <n>", "how many boards share the cuts, and run at once", count, Math.min(availableParallelism(), 4))
  .addOption(some("--stores <stores...>", "only these stores work while it is cut", STORES))
  .option("--keep", "keeps the disks and the console's log, as a failure does")
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

if (process.platform !== "linux" || process.arch !== "x64") {
  console.error("The board is made from this machine's own programs, so it needs Debian on x86-64.");
  process.exit(1);
}
ensurePackages("qemu-system-x86");
const kernel = ensureKernel(console.log);
const folder = mkdtempSync(join(tmpdir(), "troupe-board-"));
let keeps = options.keep;
process.on("exit", () =>
  keeps ? console.log(`The disks and logs are in ${folder}.`) : rmSync(folder, { recursive: true }),
);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const board = { kernel, folder, rootDisk: makeRootDisk(folder, kernel) };
const problems = [];
for (const part of options.parts)
  problems.push(...(await PARTS[part](board, options, console.log).catch((error) => [error.stack])));
console.log(problems.length > 0 ? `\n${problems.join("\n\n")}\n\nThe board failed.` : "The board passed.");
keeps ||= problems.length > 0;
process.exitCode = problems.length > 0 ? 1 : 0;
