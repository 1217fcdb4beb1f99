import { isPlain, TroupeError } from "#core";
import type { Price, Prices } from "#models";

/** Prices by the start of a model's name; or a function that gives a call's US dollars, or nothing for Troupe's price. */
export type Costs =
  Readonly<Record<string, Price>> | ((model: string, inputTokens: number, outputTokens: number) => number | undefined);

export function pricesOf(costs: Costs): Prices {
  if (typeof costs !== "function") {
    if (isPlain(costs)) return costs;
    throw new TroupeError("INVALID_ARGUMENT", "costs must give { input, output } for each model, or be a function.");
  }
  return (model, _, { inputTokens, outputTokens }) => {
    const dollars = costs(model, inputTokens, outputTokens);
    if (dollars === undefined || (Number.isFinite(dollars) && dollars >= 0)) return dollars;
    throw new TroupeError("INVALID_ARGUMENT", "costs(model, inputTokens, outputTokens) must give the call's dollars.");
  };
}
