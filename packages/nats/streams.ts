import { DiscardPolicy, nanos, RetentionPolicy, StorageType, type StreamConfig } from "nats";
import { checkFormatVersion, FORMAT_VERSION, storageKey } from "#core";
import type { Connection } from "./connection.ts";
import { apiCodeOf, NO_STREAM } from "./errors.ts";

export interface Stream {
  name: string;
  /** What its subjects start with. */
  prefix: string;
}

type Kind = "journal" | "latest" | "commands" | "timers" | "presence";

/** One deployment's place on a server. */
export interface Layout extends Record<Kind, Stream> {
  busPrefix: string;
  bucket: string;
  replicas: number;
}

const SETTINGS: Record<Kind, Partial<StreamConfig>> = {
  journal: { discard: DiscardPolicy.New, allow_direct: true },
  latest: { max_msgs_per_subject: 1, allow_direct: true },
  commands: { retention: RetentionPolicy.Workqueue, discard: DiscardPolicy.New },
  timers: { retention: RetentionPolicy.Workqueue, max_msgs_per_subject: 1 },
  presence: { storage: StorageType.Memory, max_msgs_per_subject: 1, max_age: nanos(60_000) },
};

/** Finds the streams of a namespace, and creates those that are missing. One that exists is left as its operator set it. */
export async function ensureStreams({ manager }: Connection, namespace: string): Promise<Layout> {
  const key = storageKey(namespace).replace("=", "_");
  const nameOf = (kind: Kind) => `TROUPE_${key}_${kind.toUpperCase()}`;
  const configOf = (kind: Kind) =>
    manager.streams.info(nameOf(kind)).then(
      ({ config }) => config,
      (error: unknown) => {
        if (apiCodeOf(error) !== NO_STREAM) throw error;
      },
    );

  // The journal's stream says what format the store has, and keeps the subjects that it began with.
  const journal = await configOf("journal");
  checkFormatVersion(
    Number(/format (\d+)/.exec(journal?.description ?? "")?.[1] ?? 0),
    `The stream ${nameOf("journal")}`,
  );
  const domain = async () => (await manager.getAccountInfo()).domain || "_";
  const root = journal?.subjects[0]?.replace(/\.journal\.>$/, "") ?? `troupe.${key}.${await domain()}`;
  const replicas = journal?.num_replicas ?? 1;

  const ensure = async (kind: Kind): Promise<Stream> => {
    const stream = { name: nameOf(kind), prefix: `${root}.${kind}` };
    if (kind === "journal" ? journal : await configOf(kind)) return stream;
    await manager.streams.add({
      name: stream.name,
      description: `Troupe ${kind}, format ${FORMAT_VERSION}`,
      subjects: [`${stream.prefix}.>`],
      storage: StorageType.File,
      num_replicas: replicas,
      ...SETTINGS[kind],
    });
    return stream;
  };
  return {
    journal: await ensure("journal"),
    latest: await ensure("latest"),
    commands: await ensure("commands"),
    timers: await ensure("timers"),
    presence: await ensure("presence"),
    busPrefix: `${root}.bus`,
    bucket: `TROUPE_${key}`,
    replicas,
  };
}
