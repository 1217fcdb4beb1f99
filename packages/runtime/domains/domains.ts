import type { Backend, Border, Command, Envelope, Logger, Storage } from "#core";
import type { Fleet } from "../fleet/fleet.ts";
import { Seals } from "../fleet/seals.ts";
import { inflate } from "../store/large-values.ts";
import { Exchange, NO_DOMAIN, type Parcel } from "./messages.ts";
import { Outbox, type OutboxOptions } from "./outbox.ts";
import { Routes } from "./routes.ts";

/** Whether the actor is an outpost that this domain has for a chosen place. */
const isOutpostOf = (domain: string, actor: string) => actor.startsWith(`/${domain}/@`, actor.indexOf("/"));

/** What any process needs in order to send to other domains. Nodes do the carrying: see `Relay` and `Gateway`. */
export class Domains {
  readonly own: string;
  readonly exchange: Exchange;
  readonly seals: Seals;
  readonly routes: Routes;
  readonly outbox: Outbox;

  constructor(
    private readonly backend: Backend,
    readonly border: Border,
    readonly fleet: Fleet,
    storage: Storage,
    logger: () => Logger,
    options: OutboxOptions | undefined,
  ) {
    this.own = border.domain ?? NO_DOMAIN;
    this.exchange = new Exchange(border, logger, (place, domain) => fleet.mayClaim(place, domain));
    this.seals = new Seals(this.own, storage);
    this.routes = new Routes(this.own, storage, this.exchange, fleet);
    this.outbox = new Outbox(backend, border.outbox, logger, options);
  }

  /** A store with no domain takes every place for its own. */
  get sends(): boolean {
    return this.border.domain !== undefined;
  }

  mayCross({ domain, place }: Pick<Envelope, "domain" | "place">): boolean {
    return domain === undefined ? this.sends && place !== undefined : domain !== this.own;
  }

  /** The letter as it would leave, or nothing if its receiver is in this domain. */
  async parcelFor(
    { run, queue, domain, place, until }: Omit<Envelope, "request">,
    command: Command,
  ): Promise<Parcel | undefined> {
    if (!this.mayCross({ domain, place }) || (place && (await this.routes.isHere(place)))) return undefined;
    // A run's outposts are listed in the run itself.
    if (command.type === "message" && command.place && !isOutpostOf(this.own, run))
      await this.routes.noteActor(run, command.place);
    const whole = { ...(await inflate(this.backend.blobs, command)) };
    if (whole.type === "message" && whole.replyTo) whole.replyTo = { ...whole.replyTo, domain: this.own };
    if (whole.type === "message" && whole.requester) whole.requester = { domain: this.own, ...whole.requester };
    return { run, queue, domain, place, until, command: whole };
  }
}
