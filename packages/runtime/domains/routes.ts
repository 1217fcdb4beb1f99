import { ACTOR_PREFIX, describePlace, type ErrorInfo, fault, type Place, quote, type Storage } from "#core";
import type { Fleet } from "../fleet/fleet.ts";
import { borderSubjects, type Exchange, type Found, type Seek } from "./messages.ts";

const SEEK_MS = 1000;
const NAMED_DOMAINS = 10;
const REMEMBERED_ACTORS = 10_000;

function nameOf({ node, device, labels = {} }: Place): string {
  return `route ${JSON.stringify([node, device, Object.entries(labels).sort()])}`;
}

/**
 * Which domain meets each place. It is stored, so that it holds while that domain is out of reach, and another with a
 * device or label of the same name never gets its messages.
 */
export class Routes {
  readonly #notedActors = new Set<string>();

  constructor(
    readonly own: string,
    private readonly storage: Storage,
    private readonly exchange: Exchange,
    private readonly fleet: Fleet,
  ) {}

  async known(place: Place): Promise<string | undefined> {
    const domain = await this.storage.read(nameOf(place));
    if (typeof domain !== "string") return undefined;
    if (!(await this.fleet.isRetired(domain))) return domain;
    // Another board may have the place now.
    await this.storage.update(nameOf(place), (stored) => (stored === domain ? undefined : stored));
    return undefined;
  }

  /** The domains that have, or have had, a node that meets the place. */
  async #domainsWith(place: Place): Promise<string[]> {
    return [...new Set((await this.fleet.meeting(place)).map(({ domain }) => domain))].sort();
  }

  /** The error for an executor that must be in one domain, if several meet its place. */
  async rivalry(place: Place, executor: string): Promise<ErrorInfo | undefined> {
    // The first message to a place decides its route for good, so it must not go by an old list.
    if ((await this.known(place)) === undefined) await this.fleet.refresh();
    const domains = await this.#domainsWith(place);
    if (domains.length < 2) return undefined;
    const more = domains.length > NAMED_DOMAINS ? ` and ${domains.length - NAMED_DOMAINS} more` : "";
    const names = domains.slice(0, NAMED_DOMAINS).map(quote).join(", ") + more;
    return fault(
      "AMBIGUOUS_PLACE",
      `${quote(executor)} needs ${describePlace(place)}, and the domains ${names} each have one. ` +
        "Name the node in its place, choose it with a place function, or use ctx.callAll().",
    );
  }

  /** No node claims a place that a function has chosen, so the first message to it looks among the known nodes. */
  async isHere(place: Place): Promise<boolean> {
    const known = await this.known(place);
    if (known !== undefined) return known === this.own;
    if (!(await this.#domainsWith(place)).includes(this.own)) return false;
    return (await this.storage.update(nameOf(place), (earlier) => earlier ?? this.own)) === this.own;
  }

  /** Remembers where a place function has sent a keyed actor's messages, since its key alone does not tell. */
  async noteActor(id: string, place: Place): Promise<void> {
    if (this.#notedActors.has(id)) return;
    if (!(await this.placeOfActor(id))) await this.storage.update(`place of ${id}`, () => place);
    if (this.#notedActors.size > REMEMBERED_ACTORS) this.#notedActors.clear();
    this.#notedActors.add(id);
  }

  async placeOfActor(id: string): Promise<Place | undefined> {
    return id.startsWith(ACTOR_PREFIX) ? ((await this.storage.read(`place of ${id}`)) as Place | undefined) : undefined;
  }

  /** A node of this domain meets the place. */
  async claim(place: Place): Promise<void> {
    if ((await this.known(place)) !== this.own) await this.storage.update(nameOf(place), () => this.own);
  }

  /** Finds a live node, in `domain` if that is given. */
  async seek(wanted: Seek, domain?: string): Promise<Found | undefined> {
    const { place } = wanted;
    const within = domain ?? (place && (await this.known(place)));
    const found = await this.exchange.ask<Found>(borderSubjects.seek(within), wanted, SEEK_MS);
    if (!found || !place || within !== undefined) return found;
    const chosen = await this.storage.update(nameOf(place), (earlier) => earlier ?? found.domain);
    return chosen === found.domain ? found : undefined;
  }

  /** A board that the fleet knows need not be in reach. */
  async discover(place: Place): Promise<string | undefined> {
    const known = await this.known(place);
    if (known !== undefined) return known;
    const [only, rival] = await this.#domainsWith(place);
    if (only === undefined || rival !== undefined) return (await this.seek({ place }))?.domain;
    return (await this.storage.update(nameOf(place), (earlier) => earlier ?? only)) as string;
  }
}
