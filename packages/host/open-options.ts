import type { ComputeOptions } from "#compute";
import {
  type Interceptor,
  listOf,
  type Logger,
  oneOf,
  type OptionRules,
  type Provision,
  recordOf,
  TroupeError,
  wholeNumber,
} from "#core";
import type { ConnectionOptions, TlsOptions } from "#nats";
import type { OutboxOptions } from "#runtime";
import type { DevicesOption } from "./hardware/settings.ts";
import type { LogLevel } from "./logging.ts";
import { type Settings, SETTINGS } from "./settings.ts";
import { TRACING_OPTIONS, type TracingOptions } from "./telemetry/tracing.ts";

export interface OpenOptions extends ConnectionOptions, Settings {
  /** The folder of the embedded store, or `:memory:` for one that ends with the process. Default: `.troupe`. */
  data?: string;
  /** A NATS server with JetStream, or several of one cluster. Without it, Troupe runs embedded. */
  nats?: string | readonly string[];
  /** What this node is called in histories and logs. Default: the host's name and the process id. */
  name?: string;
  /** Gives the node that this process already has on the store, as after a hot reload. Default: only under Next.js. */
  reuse?: boolean;
  /** How many handlers this process runs at once. Default: 1,024. */
  slots?: number;
  /** What `place: { labels }` looks for. */
  labels?: Readonly<Record<string, string>>;
  /** The devices that this node owns: a manifest or its path; or a list of manifests and of names for `place`. */
  devices?: DevicesOption;
  /** Serves webhooks, metrics and probes on `PORT` or `HOST:PORT`. The host's default is loopback; port 0 takes a free one. */
  http?: string | number;
  /** Whether `host` also runs the workflows' triggers. Default: true. */
  triggers?: boolean;
  /** Bounds what waits here for other domains. */
  outbox?: OutboxOptions;
  /** Where traces go. */
  tracing?: TracingOptions;
  /** The threads of `cpu` executors. */
  compute?: ComputeOptions;
  /** The first is the outermost. They do not reach into the threads of `cpu` executors. */
  interceptors?: readonly Interceptor[];
  /** What `ctx.service` gives on this node. */
  services?: readonly Provision[];
  /** Default: `TROUPE_LOG`, or else `info`. */
  logLevel?: LogLevel;
  /** Takes the place of the logger that writes to standard error. */
  logger?: Logger;
}

export const OPEN_OPTIONS: OptionRules<OpenOptions> = {
  data: "string",
  nats: ["string", listOf("string")],
  name: "string",
  reuse: "boolean",
  slots: wholeNumber(),
  labels: recordOf("string"),
  devices: ["string", "object", "list"],
  http: ["string", "number"],
  triggers: "boolean",
  outbox: {
    maxMessages: wholeNumber(),
    maxBytes: wholeNumber(),
    whenFull: oneOf(["refuse", "drop-oldest"]),
  } satisfies OptionRules<OutboxOptions>,
  tracing: TRACING_OPTIONS,
  compute: { threads: wholeNumber(), memoryMb: wholeNumber() } satisfies OptionRules<ComputeOptions>,
  interceptors: listOf("object"),
  services: listOf({ name: "string", value: "any" } satisfies OptionRules<Provision>),
  logLevel: "string",
  logger: "object",
  namespace: "string",
  replicas: "number",
  domain: "string",
  user: "string",
  password: "string",
  token: "string",
  creds: "string",
  tls: { ca: "string", cert: "string", key: "string" } satisfies OptionRules<TlsOptions>,
  ...SETTINGS,
};

/** Checks what the table of options cannot express. */
export function checkOpenValues({ data, nats }: OpenOptions): void {
  if (data !== undefined && nats !== undefined)
    throw new TroupeError("INVALID_ARGUMENT", "Give data or nats, not both.");
  if (data === "" || nats?.length === 0) throw new TroupeError("INVALID_ARGUMENT", "data and nats cannot be empty.");
}
