import type { BoardReports, Position } from "#core";
import { SerialQueue } from "#io";
import type { FleetNode } from "./nodes.ts";
import type { BoardReport } from "./report.ts";

/** A board reports every so many leases, and counts as offline once it has missed three reports. */
export const LEASES_PER_REPORT = 2;
const MISSED_REPORTS = 3;

/** The boards as the hub has last heard of them. It reads only the reports that have come since it last looked. */
export class Boards {
  readonly #heard = new Map<string, { at: number; report: BoardReport | undefined }>();
  readonly #reading = new SerialQueue();
  #position: Position = 0;

  constructor(
    private readonly reports: BoardReports,
    private readonly leaseMs: number,
  ) {}

  list(): Promise<FleetNode[]> {
    return this.#reading.run(async () => {
      const now = await this.#catchUp();
      return [...this.#heard.values()].flatMap(({ at, report }) => {
        if (!report) return [];
        const isLinked = now - at < MISSED_REPORTS * LEASES_PER_REPORT * this.leaseMs;
        return report.nodes.map((node) => ({
          ...node,
          domain: report.domain,
          online: node.online && isLinked,
          // A board may have no clock of its own, so only how long ago it saw a node is taken from it.
          lastSeenAt: Math.max(0, Math.round(node.online ? at : at - Math.max(0, report.sentAt - node.lastSeenAt))),
          outbox: { ...report.outbox, incoming: 0 },
        }));
      });
    });
  }

  /** Gives the time by the hub's clock. */
  async #catchUp(): Promise<number> {
    const { now, boards, end } = await this.reports.describe();
    if (end < this.#position) this.#forget();
    const wasEmpty = this.#position === 0;
    await this.#read(end);
    // Some board has been retired.
    if (!wasEmpty && this.#heard.size > boards) {
      this.#forget();
      await this.#read(end);
    }
    return now;
  }

  async #read(end: Position): Promise<void> {
    if (end <= this.#position) return;
    const { readReport } = await import("./report.ts");
    for await (const { sender, at, bytes, position } of this.reports.read(this.#position)) {
      this.#heard.set(sender, { at, report: readReport(sender, bytes) });
      this.#position = position;
    }
  }

  #forget(): void {
    this.#heard.clear();
    this.#position = 0;
  }
}
