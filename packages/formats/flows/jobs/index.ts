import { pack } from "#core";
import { type Bounds, threadBounds } from "../expressions/bounds.ts";
import { fill } from "../expressions/fill.ts";
import type { Pattern } from "../expressions/template.ts";
import { assemble, type Loaded, type Scope } from "../run/values.ts";

export interface Work {
  pattern: Pattern;
  /** Makes the filled pattern the fields of `utility.merge`, and these nodes its inputs. */
  merging?: string[];
}

export async function perform({ pattern, merging }: Work, scope: Scope<Loaded>, bounds: Bounds): Promise<unknown> {
  const values = assemble(scope);
  const filled = await fill(pattern, values, bounds);
  if (!merging) return filled;
  const { mergeOf } = await import("#actors/adapters");
  return mergeOf(filled as Record<string, unknown>, Object.fromEntries(merging.map((id) => [id, values[id]])));
}

/** What a thread of the compute pool runs. Bytes cross back at the speed of a copy, where objects would be rebuilt. */
export async function performPacked(work: Work, scope: Scope<Loaded>): Promise<Uint8Array> {
  return new Uint8Array(pack(await perform(work, scope, threadBounds()), "value of an expression"));
}
