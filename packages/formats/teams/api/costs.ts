import { tokensOf, type TokenUsage } from "../run/index.ts";
import { isObject, isPlain, TroupeError } from "#core";
import type { Price, Prices } from "#models";

/** Gives a call's cost in US dollars, or the model's price; or nothing, to leave it to Troupe's prices. */
type CostFunction = (model: string, inputTokens: number, outputTokens: number) => number | Price | undefined;

type UsageCostFunction = (model: string, usage: TokenUsage) => ReturnType<CostFunction>;

type WrittenPrice = Price | readonly [input: number, output: number];

export type Costs =
  | Readonly<Record<string, WrittenPrice>>
  | ReadonlyMap<string, WrittenPrice>
  | CostFunction
  | UsageCostFunction
  | { cost: CostFunction | UsageCostFunction };

function asking(cost: CostFunction | UsageCostFunction): Prices {
  return (model, _, tokens) =>
    cost.length === 2
      ? (cost as UsageCostFunction)(model, tokensOf(tokens))
      : (cost as CostFunction)(model, tokens.inputTokens, tokens.outputTokens);
}

const asPrice = (price: unknown) =>
  Array.isArray(price) ? { input: price[0] as number, output: price[1] as number } : price;

export function pricesOf(costs: Costs): Prices {
  if (typeof costs === "function") return asking(costs);
  if (isObject(costs) && "cost" in costs && typeof costs.cost === "function") return asking(costs.cost.bind(costs));
  const table: unknown = costs instanceof Map ? Object.fromEntries(costs as Map<string, unknown>) : costs;
  if (!isPlain(table))
    throw new TroupeError("INVALID_ARGUMENT", "costs must give { input, output } for each model, or be a function.");
  return Object.fromEntries(Object.entries(table).map(([model, price]) => [model, asPrice(price) as Price]));
}
