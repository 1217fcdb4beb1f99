// The sweep in `sweeps.tar.gz`, which 0.1.0 made of the run "base". Two of its forks are done and scored, and the third
// waits for an answer.

export function pricing({ executor, workflow }) {
  const price = executor({
    id: "price",
    async execute(_, ctx) {
      const { cost = 1 } = ctx.params;
      await ctx.step("buy", () => ctx.charge({ costUsd: cost }));
      return cost < 3 ? cost : ctx.ask("How much?");
    },
  });
  return workflow("pricing").start(price).build();
}

export const OPTIONS = {
  at: 2,
  vary: { cost: [1, 2, 3] },
  params: { other: true },
  budget: { costUsd: 10 },
  score: ({ output }) => output,
};
