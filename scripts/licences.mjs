import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./dist.mjs";

function licenceOf(name) {
  const folder = join(root, "node_modules", name);
  const files = readdirSync(folder).filter((each) => /^(licen[cs]e|notice|thirdpartynotice)/i.test(each));
  if (files.length === 0) throw new Error(`${name} has no licence to go with its code.`);
  return [name, ...files.map((file) => readFileSync(join(folder, file), "utf8"))].join("\n\n");
}

/** The licences of the packages that these files belong to, as one text. */
export function licencesOf(paths) {
  const names = paths.flatMap(
    (path) => /.*?node_modules\/((?:.*\/node_modules\/)?(@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
  );
  return [...new Set(names)].sort().map(licenceOf).join("\n\n");
}
