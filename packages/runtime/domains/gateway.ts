import { type Cancel, describeError, encodeRecord, hasCode, meets, type NodeTraits, storageKey } from "#core";
import type { BoardLetters } from "../fleet/board-letters.ts";
import { newCommand } from "../cluster/commands.ts";
import { randomId } from "../ids.ts";
import type { Eraser } from "../removal/erase.ts";
import { eraseForSender } from "../removal/abroad.ts";
import { spill } from "../store/large-values.ts";
import type { Domains } from "./domains.ts";
import {
  borderSubjects,
  decodeParcel,
  type Found,
  type Parcel,
  type Receipt,
  type Seek,
  type Shipment,
} from "./messages.ts";

/** A receipt is sent after this long, for as much as is stored by then. */
const UNLOADING_MS = 1000;

/** Takes what other domains send: it answers those who seek a node like this one, and stores their letters. */
export class Gateway {
  readonly #unsubscribes: Cancel[];

  constructor(
    private readonly node: Eraser,
    private readonly domains: Domains,
    private readonly letters: BoardLetters,
    private readonly traits: () => NodeTraits,
    hosts: (executor: string) => Promise<boolean>,
  ) {
    const { own, exchange } = domains;
    const answer = async ({ place, executor }: Seek): Promise<Found | undefined> =>
      meets(traits(), place) && (executor === undefined || (await hosts(executor)))
        ? { domain: own, node: node.env.id }
        : undefined;
    this.#unsubscribes = [
      exchange.serve(borderSubjects.seek(), answer),
      exchange.serve(borderSubjects.seek(own), answer),
      exchange.serve(borderSubjects.node({ domain: own, node: node.env.id }), (shipment: Shipment, sender) =>
        this.#unload(shipment, sender),
      ),
    ];
  }

  async #unload({ outbox: claimed, parcels }: Shipment, sender: string): Promise<Receipt> {
    // In another's name, a high position would have all of that one's letters dropped as repeats.
    const outbox = claimed.startsWith(`${sender} `) ? claimed : `${sender} ${claimed}`;
    const deadline = performance.now() + UNLOADING_MS;
    let stored = 0;
    for (const [position, bytes] of parcels) {
      if (performance.now() > deadline || !(await this.#take(decodeParcel(bytes), sender, [outbox, Number(position)])))
        break;
      stored++;
    }
    return { stored };
  }

  /** A letter that is refused counts as taken, since it would hold up its lane for ever. */
  async #take(parcel: Parcel, sender: string, via: [string, number]): Promise<boolean> {
    try {
      const admitted = await this.letters.admit(sender, parcel);
      return typeof admitted === "string" ? admitted === "spent" : await this.#store(admitted, via);
    } catch (error) {
      if (!hasCode(error, "ACCESS_DENIED")) throw error;
      const problem = describeError(error);
      this.node.env.logger().warn({ sender }, problem.message);
      const { command } = parcel;
      if (command.type !== "message" || !command.replyTo || (await this.domains.fleet.isRetired(sender))) return true;
      const { run, queue, caller } = command.replyTo;
      const outcome = { error: { ...problem, stack: undefined } };
      const reply = newCommand({ type: "reply", id: command.id, from: command.actor, caller, outcome });
      await this.domains.outbox.add({ run, queue, domain: sender, command: reply });
      return true;
    }
  }

  /** A queue keeps no order, so a message counts as stored only once it is in its actor's journal. */
  async #store({ run: id, queue, command }: Parcel, via: [string, number]): Promise<boolean> {
    if (command.type === "erase") return eraseForSender(this.node, id, command.sender);
    // The actor would wait for a node that this domain may not have. The sender looks for the right one instead.
    if (command.type === "message" && !meets(this.traits(), command.place)) return false;
    const { backend, feed, store } = this.node.env;
    const run = storageKey(id);
    const local = { ...(await spill(backend.blobs, run, command, randomId(8))), command: randomId() };
    if (local.type === "reply" && (await this.node.links.handOver(run, local))) return true;
    if (local.type === "message" && (await this.node.links.handOver(run, { ...local, via }))) return true;
    const post = (fields = {}) => backend.commands.post({ queue, run, bytes: encodeRecord({ ...local, ...fields }) });
    if (local.type !== "message") return post().then(() => true);

    let finish!: (heard: boolean) => void;
    const heard = new Promise<boolean>((resolve) => (finish = resolve));
    const unsubscribe = feed.subscribe(
      run,
      (notice) => notice.type === "message" && notice.id === local.id && finish(true),
    );
    const timer = setTimeout(finish, UNLOADING_MS, false);
    try {
      await post({ via });
      return (await heard) || ((await store.load(run)).state?.inbox?.relayed?.get(via[0]) ?? 0) >= via[1];
    } finally {
      clearTimeout(timer);
      unsubscribe();
    }
  }

  stop(): void {
    for (const unsubscribe of this.#unsubscribes) unsubscribe();
  }
}
