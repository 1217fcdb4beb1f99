import type { Cancel, NodeTraits } from "#core";
import type { Session } from "../client/session.ts";
import type { Peers } from "../cluster/peers.ts";
import { BoardLetters } from "../fleet/board-letters.ts";
import { serveBoards } from "../fleet/serve-boards.ts";
import type { Registry } from "../registry.ts";
import type { Eraser } from "../removal/erase.ts";
import type { Domains } from "./domains.ts";
import { Gateway } from "./gateway.ts";
import { Outposts } from "./outposts.ts";
import { Relay } from "./relay.ts";

/** A node's part in the traffic between domains. */
export class DomainTraffic {
  readonly outposts: Outposts;
  readonly #gateway: Gateway;
  readonly #relay: Relay;
  readonly #stopServing: Cancel;

  constructor(
    eraser: Eraser,
    domains: Domains,
    traits: () => NodeTraits,
    registry: Registry,
    peers: Peers,
    session: Session,
  ) {
    const { env } = eraser;
    this.outposts = new Outposts(env, domains, traits, registry);
    const letters = new BoardLetters(env, domains, traits, (id) => this.outposts.hosted(id));
    this.#stopServing = serveBoards(session, domains, letters);
    const hosts = async (executor: string) => registry.hostsActor(executor) || this.outposts.hostUnplaced(executor);
    this.#gateway = new Gateway(eraser, domains, letters, traits, hosts);
    this.#relay = new Relay(env, domains, peers);
  }

  beat(): void {
    void this.outposts.offer();
    this.#relay.beat();
  }

  stop(): void {
    for (const part of [this.outposts, this.#gateway, this.#relay]) part.stop();
    this.#stopServing();
  }
}
