import { resolve } from "node:path";
import { InvalidArgumentError } from "commander";

export function count(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number, at least 1.");
}

export function integer(text: string): number {
  if (/^-?\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number.");
}

export function nonEmpty(text: string): string {
  if (text !== "") return text;
  throw new InvalidArgumentError("It cannot be empty.");
}

/** Parses a flag's path so that it still holds when the run is resumed from another folder. */
export const absolute = (path: string): string => resolve(path);

export const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];
