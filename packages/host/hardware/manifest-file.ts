import { type DeviceManifest, manifestProblems } from "#actors/hardware";
import { isPlain } from "#core";
import { adviceOnQuotes, type Problem, Problems, readDocument, valueAt } from "#formats/common";
import type { Host } from "../host.ts";

export async function loadDevices(
  host: Host,
  file: string,
  onWarning?: (warning: Problem) => void,
): Promise<DeviceManifest> {
  const document = await readDocument(file);
  const { value } = document;
  const within = isPlain(value) ? host.extensions.map((each) => each.manifestIn?.(value)).find(Boolean) : undefined;
  const manifest = within ? (valueAt(value, within) ?? {}) : value;

  const problems = new Problems();
  for (const { path, message, warning } of manifestProblems(manifest)) {
    const at = [...(within ?? []), ...path];
    if (warning) problems.warn(document, at, message, { key: true });
    else problems.error(document, at, message, { suggestion: adviceOnQuotes(document, at) });
  }
  problems.check();
  for (const warning of problems.warnings) onWarning?.(warning);
  return manifest as DeviceManifest;
}
