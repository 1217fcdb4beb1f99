import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export function startFolder() {
  const folder = mkdtempSync(join(tmpdir(), "troupe-bench-"));
  return { store: { folder }, stop: () => rmSync(folder, { recursive: true, force: true }) };
}
