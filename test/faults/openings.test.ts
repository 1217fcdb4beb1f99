import { expect, test } from "vitest";
import { start } from "../support/processes.ts";
import { newStore } from "../support/stores.ts";

test("processes that open and close one store over and over never fail each other", { tags: "slow" }, async () => {
  const script = `
    import { open } from "troupe";
    for (let count = 0; count < 400; count++) {
      const troupe = await open(${JSON.stringify(newStore("embedded").options)});
      await troupe.runs();
      await troupe.close();
      // The pauses differ, so that some opening meets the last closing.
      await new Promise((resolve) => setTimeout(resolve, (count * process.argv[1]) % 13));
    }`;
  const steps = ["3", "5", "7"];
  const ends = await Promise.all(
    steps.map((step) => start(process.execPath, ["--input-type=module", "--eval", script, step]).exited),
  );
  expect(
    ends.map(({ code }) => code),
    ends.map(({ stderr }) => stderr.slice(-500)).join("\n"),
  ).toEqual([0, 0, 0]);
});
