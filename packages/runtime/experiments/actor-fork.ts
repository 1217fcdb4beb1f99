import {
  type Entry,
  PACKED_UNDEFINED,
  pack,
  type Params,
  type Patch,
  quote,
  ROOT_SCOPE,
  type RunState,
  storageKey,
  TroupeError,
} from "#core";
import { create, packParams } from "../client/creation.ts";
import type { Session } from "../client/session.ts";
import { newCommand } from "../cluster/commands.ts";
import { randomId } from "../ids.ts";
import { spill } from "../store/large-values.ts";
import { requireRun } from "../store/run-store.ts";
import { stateAfter } from "./past.ts";

export interface ActorFork {
  /** The run's id for the new key. */
  id: string;
  /** Gives the state that it begins with, and stores the objects that this names. */
  state(): Promise<unknown>;
  /** Its first message. */
  message?: { id: string; value: unknown };
  params?: Params;
  actors?: boolean;
  devices?: boolean;
}

/** Starts a keyed actor under a new key. It shares no history with the original, which trims its own as it goes. */
export async function forkActor(session: Session, parentId: string, fork: ActorFork): Promise<void> {
  const { store, backend } = session.env;
  const { id, message, actors, devices } = fork;
  const exists = new TroupeError("ID_CONFLICT", `${quote(id)} exists already. Choose another key.`);
  const { shape, params: inherited, tags } = requireRun((await store.load(storageKey(parentId))).state, parentId);
  if ((await store.load(storageKey(id))).state) throw exists;

  const params = packParams({ ...((await store.valueOf(inherited)) as Params), ...fork.params });
  const whole: Patch = ["set", [], await fork.state()];
  const [at, seed] = [backend.clock.now(), randomId()];
  const entries: Entry[] = [
    { type: "started", id, seed: randomId(), shape, input: PACKED_UNDEFINED, params, ...(tags && { tags }), at },
    {
      type: "forked",
      id,
      seed,
      parent: { id: parentId, entries: 0 },
      pinsParent: true,
      edits: [{ scope: ROOT_SCOPE, actor: shape.start, patches: pack([whole], `state of ${quote(id)}`) }],
      changed: Object.keys(fork.params ?? {}),
      ...(actors && { actors }),
      ...(devices && { devices }),
      at,
    },
  ];
  if (message) {
    const value = pack(message.value, "message");
    entries.push({ ...newCommand({ type: "message", actor: id, id: message.id, named: true, value }), at });
  }
  const stored = await spill(backend.blobs, storageKey(id), entries);
  if (!(await create(session, stateAfter(stored) as RunState, stored, async () => undefined))) throw exists;
  // It needs nothing of the original, but has a copy of its data, so whoever erases the original must hear of it.
  await store.pins.put(storageKey(parentId), seed, { fork: id, sharesHistory: false });
}
