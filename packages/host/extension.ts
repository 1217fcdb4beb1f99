import type { OptionRules, Provision } from "#core";
import type { Format, Path } from "#formats/common";

/**
 * All that the host knows of a file format. It is loaded with `import "troupe"`, so it holds only data and small
 * functions. The code that reads and runs the files comes through `load`.
 */
export interface Extension<Settings = object, RunOptions = object, LoadOptions = object> {
  /** Stored with runs, so it never changes. */
  name: string;
  /** Ends the sentence "A data file is ...", in the error for a file of no format. */
  looks: string;
  /** Whether a document is of this format, even a faulty one. The first format that claims any document gets all. */
  claims(document: Record<string, unknown>): boolean;
  /** Whether one workflow may be made of several files. */
  spansFiles?: boolean;
  load(): Promise<Format<never>>;

  /** The options that it adds to `open`, to a run's `options`, and to `load`. */
  settings?: OptionRules<Settings>;
  runOptions?: OptionRules<RunOptions>;
  loadOptions?: OptionRules<LoadOptions>;
  /** What its executors get from `ctx.service` on a node with these settings. */
  services?(settings: Settings): Provision[];
  /** Replaces those of its run options that may hold a secret, before they are stored. */
  storable?(options: RunOptions): RunOptions;

  /** Where one of its files lists devices, if that file can stand in for a manifest. */
  manifestIn?(document: Record<string, unknown>): Path | undefined;
  /** What differs between any two of its runs, and is left out when they are compared. */
  volatile?: Volatile;
}

export interface Volatile {
  /** Fields of an event's data, such as a duration. */
  fields: readonly string[];
  /** Paths of a difference, such as a time in shared state. */
  paths?: RegExp;
}
