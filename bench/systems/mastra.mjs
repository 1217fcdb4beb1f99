// Mastra's workflows on LibSQL, with default settings.
import { join } from "node:path";
import { Mastra } from "@mastra/core";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { LibSQLStore } from "@mastra/libsql";
import { z } from "zod";
import { increment, sum } from "../work.mjs";

// The other systems check no schema either.
const unchecked = { inputSchema: z.any(), outputSchema: z.any() };
const step = (id, work) => createStep({ id, ...unchecked, execute: async ({ inputData }) => work(inputData) });

/** Each adds its steps to a workflow, and says how to read its result. */
const programs = {
  count: (flow) => ({
    flow: flow.dountil(
      step("count", ({ n, until }) => ({ n: increment(n), until })),
      async ({ inputData: { n, until } }) => n >= until,
    ),
    result: ({ n }) => n,
  }),

  fan: (flow) => ({
    flow: flow.foreach(step("increment", increment), { concurrency: 64 }).then(step("sum", sum)),
    result: (total) => total,
  }),
};

export async function open(program, { folder }) {
  const { flow, result } = programs[program](createWorkflow({ id: program, ...unchecked }));
  const storage = new LibSQLStore({ id: "bench", url: `file:${join(folder, "mastra.db")}` });
  const mastra = new Mastra({ workflows: { [program]: flow.commit() }, storage, logger: false });
  return {
    async run(inputData) {
      const ended = await (await mastra.getWorkflow(program).createRun()).start({ inputData });
      if (ended.status !== "success") throw new Error(`The run is ${ended.status}.`, { cause: ended.error });
      return result(ended.result);
    },
    close: () => mastra.shutdown(),
  };
}
