import { cron, executor, webhook, workflow } from "troupe";

const echo = executor({ id: "echo", execute: (event) => event });
const hold = executor({ id: "hold", execute: async (event, ctx) => (await ctx.receive("go"), event) });

export const seconds = workflow("seconds")
  .start(echo)
  .trigger(cron({ expression: "* * * * * *", id: "second" }))
  .build();

export const hooked = workflow("hooked")
  .start(echo)
  .trigger(webhook({ path: "/hook", token: "sesame" }))
  .build();

export const queued = workflow("queued")
  .start(hold)
  .trigger(webhook({ path: "/queue", token: "sesame" }), { overflow: "queue" })
  .build();
