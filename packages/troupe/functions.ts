// The host's functions, each given the list of extensions.
import type { Executor, Workflow } from "#core";
import * as experiments from "#experiments";
import * as Host from "#host";
import type { BackupReport } from "#runtime";
import { host } from "./extensions.ts";
import type { DoctorOptions, LoadOptions, OpenOptions, Troupe } from "./options.ts";

type Loader<Result> = (files: string | readonly string[], options?: LoadOptions) => Promise<Result>;

/** Opens the embedded store, or connects to NATS. */
export const open: (options?: OpenOptions) => Promise<Troupe> = Host.open.bind(undefined, host);

/**
 * Loads one workflow: the default export of a TypeScript or JavaScript module, or what data files of any format
 * describe. TypeScript needs no build step.
 */
export const load: Loader<Workflow<unknown>> = Host.load.bind(undefined, host);

/** Loads all that a node can host: every workflow of data files, and the workflows and keyed executors of modules. */
export const loadAll: Loader<(Workflow | Executor)[]> = Host.loadAll.bind(undefined, host);

/** Finds the faults of all these files. It needs no choice among their workflows, nor a setting that only a run needs. */
export const checkFiles: Loader<Host.FileCheck> = Host.checkFiles.bind(undefined, host);

/** Throws what `start` would throw for these arguments, without a store. */
export const checkInput = Host.checkInput.bind(undefined, host);

/** Reads a manifest, in JSON or YAML, or the one inside a data file. It touches no device. */
export const loadDevices = Host.loadDevices.bind(undefined, host);

/** Checks what `open` would use with these options, and says how to mend each fault. It changes nothing. */
export const doctor: (options?: DoctorOptions) => Promise<Host.Diagnosis> = Host.doctor.bind(undefined, host);

/** Has NATS servers drop every removed byte now, by way of a backup in `file`. No process may use the store meanwhile. */
export const wipeStore: (file: string, options: OpenOptions & { resume?: boolean }) => Promise<BackupReport> =
  Host.wipeStore.bind(undefined, host);

/** Where two runs first part, and how their outputs, state, cost and time differ. */
export const diffRuns = experiments.diffRuns.bind(undefined, host);

/** For each combination of values, forks a run or runs a workflow on each case. Waits for all to come to rest, and ranks them. */
export const sweep = experiments.sweep.bind(undefined, host);
