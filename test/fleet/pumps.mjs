import { executor, workflow } from "troupe";

export const twin = executor({
  id: "twin",
  key: ({ station }) => station,
  place: { node: "cloud" },
  state: () => ({ levels: [] }),
  execute: ({ level }, ctx) => ({ count: ctx.state.levels.push(level), from: ctx.fromDomain }),
});

export const advise = executor({ id: "advise", place: { node: "cloud" }, execute: (text) => text.length });

/** It has no place, so it is for the hub alone. */
export const billing = executor({ id: "billing", key: () => "all", execute: () => "billed" });

export const valve = executor({
  id: "valve",
  key: () => "main",
  place: { node: "north" },
  execute: (to) => `set ${to}`,
});

export const loop = workflow("loop")
  .start(executor({ id: "wait", execute: (question, ctx) => ctx.ask(question) }))
  .build();

export const advice = workflow("advice").start(advise).build();
export const order = workflow("order").start(valve).build();

export default loop;

export const echo = executor({ id: "echo", key: () => "one", place: { node: "visitor" }, execute: (text) => text });
