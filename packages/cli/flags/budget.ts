import { type Command, InvalidArgumentError } from "commander";
import type { Budget } from "#troupe/internal";
import { count } from "./values.ts";

export interface BudgetFlags {
  maxTokens?: number;
  maxCost?: number;
}

function dollars(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be an amount of US dollars, such as 0.50.");
}

export function withBudgetFlags(command: Command): Command {
  return command
    .option("--max-tokens <count>", "fail the run once it has used more tokens than this", count)
    .option("--max-cost <dollars>", "fail the run once it has cost more than this", dollars);
}

export function budgetOf({ maxTokens, maxCost }: BudgetFlags): Budget | undefined {
  if (maxTokens === undefined && maxCost === undefined) return undefined;
  return {
    ...(maxTokens !== undefined && { totalTokens: maxTokens }),
    ...(maxCost !== undefined && { costUsd: maxCost }),
  };
}
