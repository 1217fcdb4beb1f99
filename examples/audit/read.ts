import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { Location } from "./find.ts";

export interface Package {
  path: string;
  name: string;
  version: string;
  licence: string;
  files: number;
  bytes: number;
  /** SHA-256 of the lines that `sha256sum` prints for its files, in the order of their paths. */
  hash: string;
  /** Why its package.json is of no use. */
  problem?: string;
}

const UNKNOWN = "unknown";

const Text = z.string().trim().min(1);
// Old packages write { type, url }, or a list of choices.
const Licence = z.union([Text, z.object({ type: Text }).transform(({ type }) => type)]);
const Choice = z.array(Licence).nonempty();
const Licences = z.union([Licence, Choice.transform((all) => (all.length > 1 ? `(${all.join(" OR ")})` : all[0]))]);
const Manifest = z.object({
  name: Text.optional().catch(undefined),
  version: Text.optional().catch(undefined),
  license: Licences.optional().catch(undefined),
  licenses: Licences.optional().catch(undefined),
});

function readManifest(folder: string): z.infer<typeof Manifest> & { problem?: string } {
  // Unlike toString, a decoder drops a byte-order mark.
  const text = new TextDecoder().decode(readFileSync(join(folder, "package.json")));
  try {
    return Manifest.parse(JSON.parse(text));
  } catch {
    return { problem: "package.json is not a JSON object" };
  }
}

/** A package's own files: no links, and none of the packages installed inside it. */
function filesIn(folder: string, prefix = ""): string[] {
  return readdirSync(join(folder, prefix), { withFileTypes: true }).flatMap((entry) => {
    const path = prefix + entry.name;
    if (entry.isDirectory()) return path === "node_modules" ? [] : filesIn(folder, `${path}/`);
    return entry.isFile() ? [path] : [];
  });
}

const sha256 = (data: string | Buffer) => createHash("sha256").update(data).digest("hex");

export function readPackage({ root, path }: Location): Package {
  const folder = join(root, path);
  const { name, version, license, licenses, problem } = readManifest(folder);
  const files = filesIn(folder).sort();
  let bytes = 0;
  const lines = files.map((file) => {
    const content = readFileSync(join(folder, file));
    bytes += content.length;
    return `${sha256(content)}  ${file}\n`;
  });
  return {
    path,
    name: name ?? path.replace(/.*node_modules\//, ""),
    version: version ?? UNKNOWN,
    licence: license ?? licenses ?? UNKNOWN,
    files: files.length,
    bytes,
    hash: sha256(lines.join("")),
    ...(problem && { problem }),
  };
}
