import { type CloseOptions, hasStore, open, type OpenOptions, type Run, type Troupe, TroupeError } from "#troupe";
import { host, openForRun, quote } from "#troupe/internal";
import { openOptionsOf } from "./features/index.ts";
import { type ConnectionFlags, connectionOptions, connectionWords, refuseConnectionFlags } from "./flags/connection.ts";
import { type NodeFlags, placementWords } from "./flags/node.ts";
import type { Output } from "./print/output.ts";
import { commandLine } from "./print/shell.ts";

export interface StoreFlags extends ConnectionFlags {
  data?: string;
  nats?: string;
  namespace?: string;
}

interface Purpose {
  serving?: Pick<OpenOptions, "http" | "triggers" | "workspace">;
  /** The stored run that the flags were given for. */
  run?: string;
}

const DEFAULT_DATA = ".troupe";

const withoutCredentials = (urls: string) => urls.replace(/[^,]+/g, (url) => url.replace(/^(.*?\/\/)?.*@/, "$1"));

/** The store that the flags and the environment name. It is opened only when a command needs it. */
export class Store {
  readonly #place: Omit<StoreFlags, keyof ConnectionFlags>;
  readonly #connection: OpenOptions;
  readonly #flags: string[];
  #opened: Troupe | undefined;

  constructor(
    flags: StoreFlags,
    env: NodeJS.ProcessEnv,
    private readonly output: Output,
  ) {
    const flagged = flags.data !== undefined || flags.nats !== undefined;
    const { data, nats } = flagged ? flags : { data: env.TROUPE_DATA || undefined, nats: env.TROUPE_NATS || undefined };
    if (data !== undefined && nats !== undefined) {
      const both = flagged ? "--data or --nats" : "TROUPE_DATA or TROUPE_NATS";
      throw new TroupeError("INVALID_ARGUMENT", `Give ${both}, not both.`);
    }
    if (data === "" || nats === "") throw new TroupeError("INVALID_ARGUMENT", "--data and --nats cannot be empty.");
    const namespace = flags.namespace ?? (env.TROUPE_NAMESPACE || undefined);
    this.#place = nats === undefined ? { data } : { nats, namespace };
    if (nats === undefined) refuseConnectionFlags(flags);
    this.#connection = nats === undefined ? {} : connectionOptions(flags, env);

    const shown = { ...this.#place, nats: nats && withoutCredentials(nats) };
    // A flag without the credentials would beat the variable that has them.
    if (!flagged && shown.nats !== nats) shown.nats = undefined;
    this.#flags = Object.entries(shown).flatMap(([name, value]) => (value === undefined ? [] : [`--${name}`, value]));
    this.#flags.push(...connectionWords(flags));
  }

  get onNats(): boolean {
    return this.#place.nats !== undefined;
  }

  /** What `open` needs to reach this store. */
  get options(): OpenOptions {
    return { ...this.#place, ...this.#connection };
  }

  get folder(): string {
    return this.#place.data ?? DEFAULT_DATA;
  }

  /** A command on this store, ready to be pasted into a shell. */
  commandLine(name: string, ...operands: string[]): string {
    return commandLine(name, operands, this.#flags);
  }

  /** The command that resumes a run as a node like this one. */
  resumeLine(id: string, files: string[], node: NodeFlags): string {
    return commandLine("resume", [id, ...files], [...this.#flags, ...placementWords(node)]);
  }

  /** Creates the store if need be. Only a command that serves runs triggers, and gives its permissions to every run. */
  async open(flags: NodeFlags = {}, { serving, run }: Purpose = {}): Promise<Troupe> {
    if (this.#opened) return this.#opened;
    const { name, slots, label, device } = flags;
    const node = { name, slots, labels: label, devices: device, triggers: serving !== undefined, ...serving };
    const features = await openOptionsOf(flags, this.output);
    const options = { ...this.options, ...node, ...features };
    return (this.#opened = await (serving ? open(options) : openForRun(host, options, run)));
  }

  /** Gives nothing where `open` would have to create a store. */
  async openExisting(flags?: NodeFlags): Promise<Troupe | undefined> {
    return this.onNats || (await hasStore(this.folder)) ? this.open(flags) : undefined;
  }

  async run(id: string, flags?: NodeFlags): Promise<Run> {
    const troupe = await this.openExisting(flags);
    if (troupe) return troupe.run(id);
    throw new TroupeError("UNKNOWN_RUN", `There is no run ${quote(id)}: ${this.folder} holds no store.`);
  }

  async close(options?: CloseOptions): Promise<void> {
    const troupe = this.#opened;
    this.#opened = undefined;
    await troupe?.close(options);
  }
}
