import {
  awaitedActors,
  checkName,
  digest,
  messageOf,
  pack,
  quote,
  type RunState,
  signatureOf,
  storageKey,
  TroupeError,
  unpack,
} from "#core";
import { create, ensureWoken } from "../client/creation.ts";
import type { Session } from "../client/session.ts";
import type { Environment } from "../environment.ts";
import { loadOrFree } from "../removal/finish.ts";
import { putReceipts, receiptsUpTo } from "../store/receipts.ts";
import { requireRun } from "../store/run-store.ts";
import { NAMED_OBJECT, runValuesOf, setRunValues } from "../store/storage.ts";
import { type Archive, decodeArchive, encodeArchive, refused } from "./archive.ts";
import { withdrawPermissions } from "./imported-permissions.ts";
import { Past, referencesIn, stateAfter } from "./past.ts";

export async function exportRun({ store, backend, recipes }: Environment, id: string): Promise<Uint8Array> {
  const run = storageKey(id);
  // Large values move under the run itself, so that pruning it frees them.
  const past = new Past(store, run);
  const state = requireRun(await past.read(run), id);
  const { entries } = past;
  if (state.pruned) throw new TroupeError("RUN_PRUNED", `Run ${quote(id)} has been pruned.`);
  if (state.outbox.size > 0 || !awaitedActors(state).next().done) {
    const problem = `Run ${quote(id)} is in a call to a keyed actor, whose reply could not follow it. Try again later.`;
    throw new TroupeError("INVALID_ARGUMENT", problem);
  }
  // Its owner's ticket stays behind.
  if (state.owner) entries.push({ type: "parked", at: state.updatedAt });

  const archive: Archive = { id, entries, objects: [], recipes: [], receipts: await receiptsUpTo(backend, id, state) };
  for await (const [hash, bytes] of past.largeValues(backend.blobs)) archive.objects.push([run, hash, bytes]);
  const ancestors = entries.flatMap((entry) => (entry.type === "forked" ? storageKey(entry.parent.id) : []));
  // A keyed actor's fork has copies of what it needs.
  for (const holder of new Set([...(state.shape.keyed ? [] : ancestors), run])) {
    for (const name of await backend.blobs.list(holder)) {
      const bytes = name.startsWith(NAMED_OBJECT) && (await backend.blobs.get(holder, name));
      if (bytes) archive.objects.push([holder, name, bytes]);
    }
  }
  const shapes = [state.shape, ...entries.flatMap((entry) => ("shape" in entry ? entry.shape : []))];
  for (const signature of new Set(shapes.filter(({ recipe }) => recipe).map(signatureOf))) {
    const bytes = await recipes.get(signature);
    if (bytes) archive.recipes.push([signature, bytes]);
  }
  const values = await runValuesOf(backend, run);
  return encodeArchive({ ...archive, ...(values && { values: pack(values, "run's values") }) });
}

const isKey = (name: unknown) => typeof name === "string" && /^[\w=.-]{1,128}$/.test(name);

/** Throws unless all of the archive is sound. */
function verify({ id, entries, objects, recipes }: Archive): void {
  checkName("The run's id", id);
  const names = new Set<string>();
  for (const [run, name, bytes] of objects) {
    const sound = isKey(run) && isKey(name) && (name.startsWith(NAMED_OBJECT) || name.startsWith(digest(bytes)));
    if (!sound) throw new Error("one of its large values is damaged");
    names.add(name);
  }
  if (!recipes.every(([signature, bytes]) => isKey(signature) && bytes instanceof Uint8Array)) {
    throw new Error("its source is damaged");
  }
  if ([...referencesIn(entries)].some(({ hash }) => !names.has(hash))) throw new Error("a large value is missing");
  const state = stateAfter(entries);
  if (state?.id !== id) throw new Error("its history is not that of its run");
}

export async function importRun(session: Session, bytes: Uint8Array): Promise<string> {
  const { backend, recipes } = session.env;
  const archive = await decodeArchive(bytes);
  let state: RunState;
  let values: object | undefined;
  try {
    verify(archive);
    withdrawPermissions(session.env, archive);
    state = stateAfter(archive.entries) as RunState;
    values = archive.values && (unpack(archive.values) as object);
  } catch (error) {
    throw refused(messageOf(error).replace(/\.$/, ""));
  }

  const { id } = state;
  const exists = new TroupeError("ID_CONFLICT", `Nothing was imported: run ${quote(id)} exists already.`);
  const present = await loadOrFree(session.env, id);
  if (present) {
    await ensureWoken(session, present);
    throw exists;
  }
  for (const [run, name, object] of archive.objects) await backend.blobs.put(run, name, object);
  for (const [signature, recipe] of archive.recipes) await recipes.put(signature, recipe);
  await putReceipts(backend, state, archive.receipts ?? []);
  if (values) await setRunValues(backend, storageKey(id), { ...values });
  if (!(await create(session, state, archive.entries, async () => undefined))) throw exists;
  return id;
}
