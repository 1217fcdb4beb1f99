// The workflow of a node that is then killed or frozen. It sets each output that OUTPUTS lists, and waits.
import { dac, executor, gpioOut, workflow } from "troupe";

const commands = JSON.parse(process.env.OUTPUTS).map(({ value, ...options }, index) => [
  ("channel" in options ? dac : gpioOut)({ id: `output${index}`, restart: "restore", ...options }),
  value,
]);

const drive = executor({
  id: "drive",
  uses: commands.map(([output]) => output),
  async execute(_, ctx) {
    for (const [output, value] of commands) await ctx.call(output, value);
    await ctx.sleep(3_600_000);
  },
});

export default workflow("outputs").start(drive).build();
