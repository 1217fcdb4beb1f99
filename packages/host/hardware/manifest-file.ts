import { type DeviceManifest, manifestProblems } from "#actors/hardware";
import { isPlain } from "#core";
import { adviceOnQuotes, type Problem, Problems, readDocument } from "#formats/common";

/** Reads a manifest, in JSON or YAML, or takes the `resources` of a ForestHub boot file. It touches no device. */
export async function loadDevices(file: string, onWarning?: (warning: Problem) => void): Promise<DeviceManifest> {
  const document = await readDocument(file);
  const { value } = document;
  const isBootFile = isPlain(value) && "workflow" in value;
  const manifest = isBootFile ? (value.resources ?? {}) : value;

  const problems = new Problems();
  for (const { path, message, warning } of manifestProblems(manifest)) {
    const at = isBootFile ? ["resources", ...path] : path;
    if (warning) problems.warn(document, at, message, { key: true });
    else problems.error(document, at, message, { suggestion: adviceOnQuotes(document, at) });
  }
  problems.check();
  for (const warning of problems.warnings) onWarning?.(warning);
  return manifest as DeviceManifest;
}
