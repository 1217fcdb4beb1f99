// The simulated workflow that chooses a place for each message, and keeps only the latest on an edge.
import { effect } from "./witness.mjs";

/** Every node has both, since nodes come and go. They are two places all the same. */
export const LABELS = { odd: "yes", even: "yes" };

export function defineBoardWorkflows({ executor, workflow }) {
  const order = executor({ id: "order", execute: (_, ctx) => [1, 2, 3, 4].forEach((number) => ctx.send(number)) });
  const station = executor({
    id: "station",
    place: (number) => ({ labels: number % 2 === 1 ? { odd: "yes" } : { even: "yes" } }),
    state: () => [],
    async execute(number, ctx) {
      await effect(ctx, `command-${number}`);
      return ctx.state.push(number) === 2 ? [...ctx.state] : undefined;
    },
  });
  const report = executor({
    id: "report",
    state: () => [],
    async execute(numbers, ctx) {
      if (ctx.state.push(numbers) < 2) return;
      for (const left of [2, 1, 0]) {
        ctx.send({ left, stations: ctx.state.toSorted() });
        await ctx.sleep(5);
      }
    },
  });
  const twin = executor({
    id: "twin",
    state: () => ({ left: Infinity }),
    async execute({ left, stations }, ctx) {
      if (left >= ctx.state.left) throw new Error("A reading came after a newer one.");
      ctx.state.left = left;
      await ctx.sleep(100);
      return left === 0 ? stations : undefined;
    },
  });
  return [
    workflow("stations")
      .start(order)
      .edge(order, station)
      .edge(station, report)
      .edge(report, twin, { keep: "latest" })
      .build(),
  ];
}
