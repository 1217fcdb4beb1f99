#!/usr/bin/env node
import { reportError } from "./errors.ts";
import { Output } from "./print/output.ts";
import { runProgram, wantsJson } from "./program.ts";

const args = process.argv.slice(2);
const output = new Output(wantsJson(args));

/** Exits outright, since a handler may have left a timer or a socket open. */
async function exit(code: number): Promise<never> {
  await output.flush();
  process.exit(code);
}

process.on("uncaughtException", (error) => void exit(reportError(output, error)));

await exit(await runProgram(args, output).catch((error: unknown) => reportError(output, error)));
