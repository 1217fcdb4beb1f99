import { Option } from "commander";
import { repeated } from "./values.ts";

export interface BreakFlags {
  break?: string[] | false;
}

export const breakFlag = (): Option =>
  new Option("--break <executor>", "pause each time before this executor; repeatable").argParser(
    (name, earlier: string[] | false | undefined) => repeated(name, earlier || []),
  );

export const breakpointsOf = (flags: BreakFlags): string[] | undefined => (flags.break === false ? [] : flags.break);
