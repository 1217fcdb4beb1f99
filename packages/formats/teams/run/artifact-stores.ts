import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { unlessAbsent, writeWhole } from "#actors/common";
import { type Context, digest, storage, type Storage, TroupeError } from "#core";
import { type ArtifactStore, teamHost } from "../api/settings.ts";

type ServiceHost = Pick<Context, "service">;

const OBJECT = /^troupe:\/\/([^/]+)\/(.+)$/;

/** Makes any name one harmless part of a path. */
export const pathPart = (name: string): string =>
  name.replace(/[%/\\:*?"<>|]|^\.(?=\.?$)/g, (found) => `%${found.charCodeAt(0).toString(16).toUpperCase()}`);

const inFolder = (folder: string): Pick<ArtifactStore, "put"> => ({
  async put(key, bytes) {
    const path = resolve(folder, key);
    await writeWhole(path, bytes);
    return pathToFileURL(path).href;
  },
});

/** An object is written once, and a repeat of a step may write other bytes, so they are part of its name. */
const inBackEnd = (store: Storage, runId: string): Pick<ArtifactStore, "put"> => ({
  async put(key, bytes) {
    const name = `${key.slice(key.indexOf("/") + 1)}?${digest(bytes).slice(0, 16)}`;
    await store.putObject(runId, `artifact/${name}`, bytes);
    return `troupe://${encodeURIComponent(runId)}/${name}`;
  },
});

/** Gives the artifact's location. `folder` is the one that the team's file names. */
export async function storeArtifact(
  ctx: Context,
  { step, name, contentType, folder }: { step: string; name: string; contentType?: string; folder?: string },
  bytes: Uint8Array,
): Promise<string> {
  const chosen = ctx.service(teamHost).artifactStore ?? folder;
  const store = typeof chosen === "string" ? inFolder(chosen) : (chosen ?? inBackEnd(ctx.service(storage), ctx.runId));
  const key = `${pathPart(ctx.runId)}/${pathPart(step)}/${name}`;
  const location = await store.put(key, bytes, { contentType });
  return typeof location === "string" ? location : key;
}

function fetchFrom(node: ServiceHost, location: string): ReturnType<ArtifactStore["get"]> {
  const [, runId, name] = OBJECT.exec(location) ?? [];
  if (runId && name) return node.service(storage).getObject(decodeURIComponent(runId), `artifact/${name}`);
  const own = node.service(teamHost).artifactStore;
  if (typeof own === "object") {
    if (typeof own.get === "function") return own.get(location);
    throw new TroupeError("INVALID_ARGUMENT", `The artifactStore needs get(location) to read ${location}.`);
  }
  return location.startsWith("file:") ? readFile(fileURLToPath(location)).catch(unlessAbsent) : undefined;
}

/** The bytes at a location from a step's `artifacts`. `node` is what `open` gave, or a handler's context. */
export async function readArtifact(node: ServiceHost, location: string): Promise<Buffer> {
  const found = await fetchFrom(node, location);
  if (found === undefined) throw new TroupeError("FILE_NOT_FOUND", `This node cannot find the artifact ${location}.`);
  return Buffer.from(found);
}
