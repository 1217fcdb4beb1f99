import { buffer } from "node:stream/consumers";
import { type Context, isPlain, quote, type Storage, storage, TroupeError } from "#core";
import type { ActionCall, AdapterContext } from "../adapter.ts";
import { optionsOf, refusal } from "../call.ts";
import { type Guard, inGuardedStep } from "../confirm.ts";
import { disk, type Files, hashOf } from "./disk.ts";
import type { Location } from "./workspace.ts";

export type EditStatus = "pending" | "applied" | "rejected" | "conflict";

/** The net change to one file, as it is stored. Its contents are objects of the run, named by their hashes. */
export interface Proposal {
  id: string;
  /** Absent until the edit is changed for the first time. */
  version?: number;
  workspace: string;
  path: string;
  /** Null for no file. */
  before: string | null;
  after: string | null;
  status: EditStatus;
  /** When its verdict was given. */
  settledAt?: number;
}

/** What a step leaves in its stored result, so that a fork can tell which edits lie in its past. */
type Trace = Pick<Proposal, "workspace" | "path" | "before" | "after"> & { run: string };

export const isOpen = ({ status }: Proposal): boolean => status === "pending" || status === "conflict";

export const versionOf = ({ version = 1 }: Proposal): number => version;

const proposalsIn = (stored: unknown) => (stored as { proposals: Proposal[] } | undefined)?.proposals ?? [];

/** One run's staged edits. They lie beside its journal, so that they can be settled after the run has ended. */
export class Stage implements Files {
  constructor(
    private readonly store: Storage,
    private readonly runId: string,
  ) {}

  /** In order of first touch. */
  async proposals(): Promise<Proposal[]> {
    return proposalsIn(await this.store.read("edits", { run: this.runId }));
  }

  async update(change: (proposals: Proposal[]) => Proposal[]): Promise<void> {
    await this.store.update("edits", (stored) => ({ proposals: change(proposalsIn(stored)) }), { run: this.runId });
  }

  async content(hash: string | null): Promise<Uint8Array | undefined> {
    if (hash === null) return undefined;
    const bytes = await this.store.getObject(this.runId, `edit/${hash}`);
    if (bytes) return bytes;
    throw new TroupeError("STORE_CORRUPT", `A staged edit of the run ${quote(this.runId)} has lost its content.`);
  }

  async read(file: Location): Promise<Uint8Array | undefined> {
    const open = openFor(file, await this.proposals());
    return open ? this.content(open.after) : disk.read(file);
  }

  readonly write: Files["write"] = async (file, content) =>
    this.#propose(file, content instanceof Uint8Array ? content : await buffer(content));

  remove(file: Location): Promise<void> {
    return this.#propose(file, undefined);
  }

  async changes(): Promise<Map<string, boolean>> {
    return new Map((await this.proposals()).filter(isOpen).map(({ path, after }) => [path, after !== null]));
  }

  async traceOf(file: Location): Promise<Trace | undefined> {
    const open = openFor(file, await this.proposals());
    return (
      open && { run: this.runId, workspace: open.workspace, path: open.path, before: open.before, after: open.after }
    );
  }

  /** Begins with the edits that these results of another run's steps tell of, all pending. */
  async inherit(results: unknown[]): Promise<void> {
    const traces = results.flatMap((result) => (isPlain(result) && isTrace(result.staged) ? result.staged : []));
    const latest = new Map(traces.map((trace) => [`${trace.workspace}\0${trace.path}`, trace]));
    const proposals: Proposal[] = [];
    for (const { run, ...edit } of latest.values()) {
      const source = new Stage(this.store, run);
      for (const hash of [edit.before, edit.after]) await this.#keep(await source.content(hash));
      proposals.push({ id: `e${proposals.length + 1}`, ...edit, status: "pending" });
    }
    await this.update(() => proposals);
  }

  async #propose(file: Location, bytes: Uint8Array | undefined): Promise<void> {
    const before = await this.#keep(await disk.read(file));
    const after = await this.#keep(bytes);
    await this.update((proposals) => {
      const open = openFor(file, proposals);
      if (open?.after === after) return proposals;
      if (open) return proposals.with(proposals.indexOf(open), { ...open, after, version: versionOf(open) + 1 });
      const id = `e${proposals.length + 1}`;
      return [...proposals, { id, workspace: file.root, path: file.path, before, after, status: "pending" }];
    });
  }

  async #keep(bytes: Uint8Array | undefined): Promise<string | null> {
    const hash = hashOf(bytes);
    if (bytes) await this.store.putObject(this.runId, `edit/${hash}`, bytes);
    return hash;
  }
}

const isTrace = (value: unknown): value is Trace =>
  isPlain(value) && ["run", "workspace", "path", "before", "after"].every((field) => field in value);

const openFor = ({ root, path }: Location, proposals: Proposal[]) =>
  proposals.find((each) => isOpen(each) && each.workspace === root && each.path === path);

/** What reads see: the staged edits over the disk. */
export const filesToRead = (ctx: Context): Files =>
  optionsOf(ctx).stage ? new Stage(ctx.service(storage), ctx.runId) : disk;

/** Only a model's changes are staged. Those that a workflow's author wrote are made. */
export const filesToChange = (ctx: Context, { byModel }: ActionCall): Files => (byModel ? filesToRead(ctx) : disk);

/** Git runs what its folder names as hooks and settings, also for a `git status` that nobody is asked about. */
function protectingGit(files: Files): Files {
  const checked = (file: Location) => {
    if (!/(?:^|[/\\])\.git(?:$|[/\\])/i.test(file.path)) return file;
    throw refusal("OUTSIDE_WORKSPACE", `A model may not change ${quote(file.path)}, which belongs to git.`);
  };
  return {
    read: (file) => files.read(file),
    changes: () => files.changes(),
    write: (file, content) => files.write(checked(file), content),
    remove: (file) => files.remove(checked(file)),
  };
}

/** A step that changes one file. A change that is staged needs no `guard`. Its result tells a model if the change waits for a verdict. */
export async function inChangeStep(
  ctx: Context,
  call: ActionCall,
  name: string,
  input: unknown,
  change: (context: AdapterContext, files: Files) => Promise<[changed: Location, result: object]>,
  guard: Guard = {},
): Promise<object> {
  const files = filesToChange(ctx, call);
  const stored = await inGuardedStep(ctx, call, name, input, files === disk ? guard : {}, async (context) => {
    const [file, result] = await change(context, call.byModel ? protectingGit(files) : files);
    return files instanceof Stage ? { ...result, staged: await files.traceOf(file) } : result;
  });
  return "staged" in stored ? { ...stored, staged: true } : stored;
}
