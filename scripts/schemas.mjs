// Writes the file formats' JSON Schemas to schemas/, or to the folder that is named. Build first.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { format, resolveConfig } from "prettier";
import { host } from "../dist/packages/troupe/extensions.js";

const [folder = fileURLToPath(new URL("../schemas", import.meta.url))] = process.argv.slice(2);
const style = { ...(await resolveConfig(import.meta.url)), parser: "json" };

for (const entry of host.extensions) {
  for (const [name, schema] of Object.entries(await (await entry.load()).schemas()))
    writeFileSync(join(folder, `${name}.schema.json`), await format(JSON.stringify(schema), style));
}
