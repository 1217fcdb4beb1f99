import { type Action, type Adapter, type Adapters, isAdapter, toAdapters } from "#actors/adapters";
import { isObject, TroupeError } from "#core";
import { exportsOf } from "../files/modules.ts";

/** The adapters that a module exports: under any name, or as a default list. */
export async function loadAdapters(file: string): Promise<Adapter<Action>[]> {
  const exports = await exportsOf(file);
  const nested = isObject(exports.default) ? Object.entries(exports.default) : [];
  const found = [...Object.entries(exports), ...nested].flatMap(([name, each]: [string, unknown]) => {
    if (!isAdapter(each)) return [];
    const isNamed = ["name", "descriptor"].some((key) => key in (each as object));
    return toAdapters((isNamed ? [each] : { [name]: each }) as Adapters);
  });
  if (found.length > 0) return [...new Map(found.map((each) => [each.name, each])).values()];
  throw new TroupeError("INVALID_MODULE", `${file} exports no adapter. Add: export default adapter({ name, actions })`);
}
