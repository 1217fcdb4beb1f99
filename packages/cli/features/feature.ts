import type { Option } from "commander";
import type { Host, LoadOptions, OpenOptions, RunOptions, Troupe } from "#host";
import type { Run } from "#runtime";
import type { Output } from "../print/output.ts";

/**
 * What one part of the product adds to the commands that load, start or work on runs. A run remembers the flags that
 * it was started with, so each value must be a switch, text, a number or a list of texts. `Own` are the options that
 * the part's extension adds to the library's.
 */
export interface Feature<Flags, Own = object> {
  /** For every command that works as a node. */
  node?: Option[];
  /** For starting a run. */
  run?: Option[];
  /** For reading a workflow's files. */
  load?: Option[];
  /** Environment variables that stand in for other features' flags, such as `{ "--devices": "NAME" }`. */
  variables?: Record<string, string>;
  openOptions?(flags: Flags, output: Output): (OpenOptions & Own) | Promise<OpenOptions & Own>;
  /** The flags that may hold a secret, as a run remembers them: with `SCRUBBED` at the end of each value that does. */
  withoutSecrets?(flags: Flags): Partial<Flags>;
  runOptions?(flags: Flags): RunOptions & Own;
  loadOptions?(flags: Flags): (LoadOptions & Own) | Promise<LoadOptions & Own>;
  /** Goes on beside a run that a command follows. It is awaited once `signal` has aborted, to print its last. */
  watch?(run: Run, flags: Flags, output: Output, signal: AbortSignal): Promise<void>;
  /** The format for whose files `troupe run --watch` is this feature's own flag, and reloads nothing. */
  watchesFormat?: string;
  /** Takes part in `troupe node`. It is asked before the node is opened. */
  planNode?(host: Host, files: string[], flags: Flags): Promise<NodePlan>;
}

/** What a feature does on the node that `troupe node` starts. */
export interface NodePlan {
  /** Those of the node's files that it starts itself, and that the node must not load. */
  files: string[];
  /** What it will run, for the line that says what the node hosts. The node then needs nothing else to host. */
  hosts?: string;
  /** Where to serve HTTP, unless `--http` names an address. */
  http?: string;
  /** Called once the node is open. Gives what stops it again. */
  start(troupe: Troupe, output: Output): Promise<() => Promise<void>>;
  /** Called if the node could not start. It may choose the exit code. */
  failed(error: unknown): Promise<number | undefined>;
}
