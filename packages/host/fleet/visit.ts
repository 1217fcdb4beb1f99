import { quote, TroupeError } from "#core";
import { sessionOf, Troupe } from "../troupe.ts";

/** `_` for a store that has none. */
export const domainOf = (troupe: Troupe): string => sessionOf(troupe).env.domains?.own ?? "_";

/** A client of another domain's store, which closes with `troupe`. */
export async function inDomain(troupe: Troupe, domain: string): Promise<Troupe> {
  const own = sessionOf(troupe);
  if (domain === domainOf(troupe)) return troupe;
  if (!own.env.domains) throw new TroupeError("UNKNOWN_DOMAIN", `An embedded store has no domain ${quote(domain)}.`);
  return new Troupe(await own.inDomain(domain), undefined, false);
}
