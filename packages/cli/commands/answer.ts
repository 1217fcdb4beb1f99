import type { Cli } from "../cli.ts";
import { readJson } from "../flags/json.ts";
import { reportChange } from "../steer.ts";

export function answer(cli: Cli): void {
  cli
    .command("answer")
    .description("store the answer to a run's question")
    .argument("<id>", "the run's id")
    .argument("<question>", "the question's id, such as q1")
    .argument("<json>", "the answer, as JSON or @file")
    .action(async (id: string, question: string, json: string) => {
      const value = await readJson(json, "The answer", "INVALID_ANSWER");
      const run = await cli.store.run(id);
      await run.answer(question, value);
      await reportChange(cli, run, "The answer is stored.");
    });
}
