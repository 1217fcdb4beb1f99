import { DiscardPolicy, nanos, RetentionPolicy, StorageType, type StreamConfig, type StreamInfo } from "nats";
import { checkFormatVersion, FORMAT_VERSION, HUB, RECEIPTS_KEPT_MS, TroupeError } from "#core";
import type { Connection } from "./connection.ts";
import { apiCodeOf, isNoResponders, NO_MESSAGE, NO_STREAM, NOT_ENABLED_FOR_ACCOUNT, storeError } from "./errors.ts";
import { keepToOwnSubjects } from "./far-domains.ts";
import { bucketOf, keyOf } from "./names.ts";
import { checkServerFor, createReplicated } from "./replicas.ts";

export interface Stream {
  name: string;
  /** What its subjects start with. */
  prefix: string;
}

type Kind = "journal" | "latest" | "receipts" | "commands" | "timers" | "presence" | "outbox" | "fleet";

/** One deployment's place on a server. */
export interface Layout extends Record<Kind, Stream> {
  domain: string | undefined;
  isHub: boolean;
  /** Whether it is a lone server with a domain that is not the hub's. */
  isBoard: boolean;
  busPrefix: string;
  /** The same in every domain. */
  borderPrefix: string;
  bucket: string;
  /** The most that any of the streams has. */
  replicas: number;
}

/** At a limit that an operator has set, a stream refuses a new message. By default it would drop an old one. */
const SETTINGS: Record<Kind, Partial<StreamConfig>> = {
  journal: { discard: DiscardPolicy.New, allow_direct: true },
  latest: { discard: DiscardPolicy.New, max_msgs_per_subject: 1, allow_direct: true },
  receipts: {
    max_msgs_per_subject: 1,
    max_age: nanos(RECEIPTS_KEPT_MS),
    discard: DiscardPolicy.New,
    allow_direct: true,
  },
  commands: { retention: RetentionPolicy.Workqueue, discard: DiscardPolicy.New },
  timers: { retention: RetentionPolicy.Workqueue, discard: DiscardPolicy.New, max_msgs_per_subject: 1 },
  presence: { storage: StorageType.Memory, max_msgs_per_subject: 1, max_age: nanos(60_000) },
  outbox: { discard: DiscardPolicy.New },
  // Boards write here. An acknowledgement would go, with the hub's rights, to any subject that the board names.
  fleet: { max_msgs_per_subject: 1, max_msg_size: 256 * 1024, no_ack: true },
};

const NOT_DELETED = [NO_MESSAGE, 10043, 10057];

export interface LayoutOptions {
  namespace: string;
  replicas: number | undefined;
  warn: (message: string) => void;
}

const describe = (kind: string) => `Troupe ${kind}, format ${FORMAT_VERSION}`;
export const formatOf = ({ description = "" }: StreamConfig): number =>
  Number(/format (\d+)/.exec(description)?.[1] ?? 0);

async function configOf({ manager, server, where }: Connection, name: string): Promise<StreamConfig | undefined> {
  try {
    return (await manager.streams.info(name)).config;
  } catch (cause) {
    if (apiCodeOf(cause) === NO_STREAM) return undefined;
    const absent = (problem: string) => new TroupeError("NO_JETSTREAM", problem, { cause });
    if (apiCodeOf(cause) === NOT_ENABLED_FOR_ACCOUNT && server.jetstream) {
      throw absent(`This user's account at ${where} has no JetStream. Enable it for the account.`);
    }
    if (apiCodeOf(cause) === NOT_ENABLED_FOR_ACCOUNT || (isNoResponders(cause) && !server.jetstream)) {
      throw absent(`The NATS server at ${where} has no JetStream. Start it with -js.`);
    }
    throw cause;
  }
}

async function create({ manager }: Connection, kind: Kind, { name, prefix }: Stream, replicas: number) {
  const { config } = await manager.streams.add({
    name,
    description: describe(kind),
    subjects: [`${prefix}.>`],
    storage: StorageType.File,
    num_replicas: replicas,
    ...SETTINGS[kind],
  });
  return config;
}

/** Any replica may describe a stream, but only its leader answers a read. */
async function checkLeader({ manager }: Connection, name: string): Promise<void> {
  await manager.streams.getMessage(name, { last_by_subj: "none" }).catch((error: unknown) => {
    if (apiCodeOf(error) !== NO_MESSAGE) throw error;
  });
}

/** What the names of a namespace's streams begin with, its domain, and its journal's settings if it has one. */
export async function locate(connection: Connection, namespace: string) {
  const key = keyOf(namespace);
  const unqualified = await configOf(connection, `TROUPE_${key}_JOURNAL`);
  const domain = connection.farDomain ?? ((await connection.manager.getAccountInfo()).domain || undefined);
  // Acknowledgements and objects travel on subjects that hold only these names, and that cross leaf links.
  const bucket = bucketOf(namespace, unqualified ? undefined : domain);
  const journal = unqualified ?? (await configOf(connection, streamName(bucket, "journal")));
  // The journal's stream says what format the store has.
  if (journal) checkFormatVersion(formatOf(journal), `The stream ${journal.name}`);
  return { key, domain, bucket, journal };
}

const streamName = (bucket: string, kind: string) => `${bucket}_${kind.toUpperCase()}`;

/** All that a namespace can have. */
export const streamNames = (bucket: string): string[] => [
  ...Object.keys(SETTINGS).map((kind) => streamName(bucket, kind)),
  `OBJ_${bucket}`,
];

/**
 * Finds the streams of a namespace, and creates those that are missing. One that exists is left as its operator set it.
 * If another process is creating them too, this may fail, and can be repeated.
 */
export async function ensureStreams(connection: Connection, options: LayoutOptions): Promise<Layout> {
  const { namespace, replicas: wanted, warn } = options;
  checkServerFor(connection, wanted ?? 1, "Troupe was asked for");
  const { key, domain, bucket, journal: found } = await locate(connection, namespace);
  const nameOf = (kind: Kind) => streamName(bucket, kind);

  async function createJournal(): Promise<StreamConfig> {
    const stream = { name: nameOf("journal"), prefix: `troupe.${key}.${domain || "_"}.journal` };
    return createReplicated(connection, wanted, warn, (count) => create(connection, "journal", stream, count));
  }

  const journal = found ?? (await createJournal());
  // It keeps the subjects that it began with.
  const root = journal.subjects[0]?.replace(/\.journal\.>$/, "");
  if (connection.farDomain !== undefined)
    await keepToOwnSubjects(connection.nats, { namespace, domain: connection.farDomain, bucket, root });
  let replicas = 1;

  async function ensure(kind: Kind): Promise<Stream> {
    const stream = { name: nameOf(kind), prefix: `${root}.${kind}` };
    const existing = kind === "journal" ? journal : await configOf(connection, stream.name);
    const { num_replicas: count } = existing ?? (await create(connection, kind, stream, journal.num_replicas));
    checkServerFor(connection, count, `The stream ${stream.name} has`);
    replicas = Math.max(replicas, count);
    return stream;
  }
  const layout = {
    journal: await ensure("journal"),
    latest: await ensure("latest"),
    receipts: await ensure("receipts"),
    commands: await ensure("commands"),
    timers: await ensure("timers"),
    presence: await ensure("presence"),
    outbox: { name: nameOf("outbox"), prefix: `${root}.outbox` },
    fleet: { name: nameOf("fleet"), prefix: `troupe.${key}._.fleet` },
    domain,
    isHub: domain === HUB || (domain !== undefined && (await configOf(connection, nameOf("fleet"))) !== undefined),
    busPrefix: `${root}.bus`,
    borderPrefix: `troupe.${key}._.border`,
    bucket,
  };

  // Left until its first use, a replicated bucket could not be created while a server is down.
  if (replicas > 1) {
    await ensureBucket(connection, { bucket, replicas });
    const names = [
      ...(["journal", "latest", "receipts", "commands", "timers", "presence"] as const).map(nameOf),
      `OBJ_${bucket}`,
    ];
    await Promise.all(names.map((name) => checkLeader(connection, name)));
  }
  if (formatOf(journal) < FORMAT_VERSION) await raiseFormat(connection, layout);
  if (wanted !== undefined && wanted !== journal.num_replicas) {
    warn(`The streams exist, so they keep their replicas: ${journal.num_replicas}, not ${wanted}.`);
  }
  const isBoard = domain !== undefined && !layout.isHub && replicas === 1;
  return { ...layout, replicas, isBoard };
}

/**
 * Makes older releases refuse the namespace when they open it, rather than at the first record that they cannot read.
 * The namespace works without this, which not every user may do, and `troupe doctor` says if it is still to be done.
 */
async function raiseFormat({ manager }: Connection, layout: Record<Kind, Stream>): Promise<void> {
  try {
    await manager.streams.update(layout.journal.name, { description: describe("journal") });
    // Format 1 let these drop old messages at a limit.
    for (const { name } of [layout.latest, layout.timers]) {
      await manager.streams.update(name, { discard: DiscardPolicy.New });
    }
  } catch {
    return;
  }
}

/** For the outbox and the fleet, which few need, and for presence, which a lone server forgets when it restarts. */
export async function ensureStream(connection: Connection, layout: Layout, kind: Kind): Promise<void> {
  if (!(await configOf(connection, layout[kind].name))) await create(connection, kind, layout[kind], layout.replicas);
}

/** The object store's stream. The client would create it with a field that servers refuse from 2.12 on. */
export async function ensureBucket(
  connection: Connection,
  { bucket, replicas }: Pick<Layout, "bucket" | "replicas">,
): Promise<void> {
  if (await configOf(connection, `OBJ_${bucket}`)) return;
  await connection.manager.streams.add({
    name: `OBJ_${bucket}`,
    description: describe("objects"),
    subjects: [`$O.${bucket}.C.>`, `$O.${bucket}.M.>`],
    storage: StorageType.File,
    num_replicas: replicas,
    discard: DiscardPolicy.New,
    allow_direct: true,
    allow_rollup_hdrs: true,
  });
}

/** Gives nothing if there is no such stream. With `subjects`, it also counts the messages on each that matches. */
export function infoOf({ manager }: Connection, name: string, subjects?: string): Promise<StreamInfo | undefined> {
  return manager.streams
    .info(name, subjects === undefined ? {} : { subjects_filter: subjects })
    .catch((error: unknown) => {
      if (apiCodeOf(error) !== NO_STREAM) throw storeError(error);
      return undefined;
    });
}

/** The subjects that match and hold a message. */
export async function subjectsOf(
  { manager, deletions }: Connection,
  stream: Stream,
  filter: string,
): Promise<string[]> {
  const { state, cluster } = await deletions.guard(
    stream,
    manager.streams.info(stream.name, { subjects_filter: filter }),
  );
  // Without a leader a replica answers, however far behind it is.
  if (cluster?.replicas?.length && !cluster.leader) {
    throw new TroupeError("STORE_UNAVAILABLE", `JetStream is not available (${stream.name} has no leader).`);
  }
  return Object.keys(state.subjects ?? {});
}

/** Removes the messages on these subjects, or only those before a position. */
export async function purge(connection: Connection, stream: Stream, filter: string, before?: number): Promise<void> {
  const request = before === undefined ? { filter } : { filter, seq: before };
  await connection.deletions.guard(stream, connection.manager.streams.purge(stream.name, request));
}

/**
 * Does nothing if it is gone already, for which servers have several errors. With `overwrite`, the server writes random
 * bytes over it, where it would otherwise only mark it.
 */
export async function deleteMessage(
  { manager, deletions }: Connection,
  stream: Stream,
  seq: number,
  overwrite = false,
): Promise<void> {
  const deleting = manager.streams.deleteMessage(stream.name, seq, overwrite).catch((error: unknown) => {
    if (!NOT_DELETED.includes(apiCodeOf(error) ?? 0)) throw error;
  });
  await deletions.guard(stream, deleting);
}

export const lastToken = (subject: string): string => subject.slice(subject.lastIndexOf(".") + 1);
