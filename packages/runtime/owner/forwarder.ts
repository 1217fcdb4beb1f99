import type { Command, Delivery } from "#core";
import type { NodeParts } from "./context.ts";

/** How long another owner gets to confirm a command, before the journal is asked instead. */
const CONFIRM_MS = 250;

/** Passes commands to runs that other nodes own. While an owner keeps confirming, its run need not be read at all. */
export class Forwarder {
  readonly #unconfirmed = new Map<string, { delivery: Delivery; timer: NodeJS.Timeout }>();
  /** Runs whose owners have confirmed lately. The second set is the older. */
  #responsive = [new Set<string>(), new Set<string>()] as const;

  constructor(private readonly node: NodeParts) {}

  isResponsive(run: string): boolean {
    return this.#responsive.some((runs) => runs.has(run));
  }

  forward(command: Command, delivery: Delivery): void {
    const { env, links } = this.node;
    this.#settle(command.command)?.abandon();
    const timer = setTimeout(
      () => {
        this.doubt(delivery.run);
        this.#settle(command.command)?.retry(0);
      },
      env.backend.distributed ? CONFIRM_MS : CONFIRM_MS / 10,
    );
    this.#unconfirmed.set(command.command, { delivery, timer });
    links.toOwner(delivery.run, { type: "command", command, from: env.id });
  }

  confirmed(run: string, command: string): void {
    this.#responsive[0].add(run);
    this.#settle(command)?.ack();
  }

  /** The run has parked, or its owner is silent. */
  doubt(run: string): void {
    for (const runs of this.#responsive) runs.delete(run);
  }

  /** What was passed to an owner that has now parked need not wait for its time to run out. */
  released(run: string): void {
    this.doubt(run);
    for (const [command, { delivery }] of this.#unconfirmed) if (delivery.run === run) this.#settle(command)?.retry(0);
  }

  #settle(command: string): Delivery | undefined {
    const waiting = this.#unconfirmed.get(command);
    clearTimeout(waiting?.timer);
    this.#unconfirmed.delete(command);
    return waiting?.delivery;
  }

  beat(): void {
    this.#responsive = [new Set(), this.#responsive[0]];
  }

  stop(): void {
    for (const command of this.#unconfirmed.keys()) this.#settle(command)?.retry(0);
  }
}
