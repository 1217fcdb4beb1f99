import { type Position, TroupeError } from "#core";
import type { Environment } from "../environment.ts";
import { type Checkpoint, decodeCheckpoint, encodeCheckpoint, type Waypoint } from "../store/records.ts";
import { baseOf } from "../store/trimming.ts";
import { unlessDamaged } from "./damage.ts";
import type { ItemOf } from "./items.ts";

/** Stores one journal of a backup, and its checkpoints with the positions that this store gives its records. */
export class JournalCopy {
  readonly run: string;
  readonly #checkpoints = new Map<string, Checkpoint>();
  /** For the records that the checkpoints name: the position in this store, by the one in the backup. */
  readonly #positions = new Map<Position, Position | undefined>();
  #position: Position = 0;

  constructor(
    private readonly env: Environment,
    { run, checkpoint, base }: ItemOf<"run">,
  ) {
    this.run = run;
    for (const [name, bytes] of [[run, checkpoint] as const, [baseOf(run), base] as const]) {
      const decoded = bytes && unlessDamaged(() => decodeCheckpoint(bytes, run));
      if (!decoded) continue;
      this.#checkpoints.set(name, decoded);
      for (const { position } of [decoded, ...(decoded.earlier ?? [])]) this.#positions.set(position, undefined);
    }
  }

  async append({ position, bytes }: ItemOf<"record">): Promise<void> {
    const { journal } = this.env.backend;
    this.#position = (await journal.append(this.run, this.#position, bytes)) ?? (await this.#storedAlready(bytes));
    if (this.#positions.has(position)) this.#positions.set(position, this.#position);
  }

  /** By a restore that was killed. */
  async #storedAlready(bytes: Uint8Array): Promise<Position> {
    for await (const record of this.env.backend.journal.read(this.run, this.#position)) {
      if (Buffer.compare(record.bytes, bytes) === 0) return record.position;
      break;
    }
    const problem = `Another process has written run ${this.run} during the restore. Restore into a new store.`;
    throw new TroupeError("STORE_NOT_EMPTY", problem);
  }

  /** Nothing, if its record has been trimmed. */
  #moved<T extends Waypoint>(waypoint: T): T[] {
    const position = this.#positions.get(waypoint.position);
    return position === undefined ? [] : [{ ...waypoint, position }];
  }

  async saveCheckpoints(): Promise<void> {
    for (const [name, { earlier = [], ...checkpoint }] of this.#checkpoints) {
      for (const moved of this.#moved(checkpoint)) {
        const bytes = encodeCheckpoint({ ...moved, earlier: earlier.flatMap((waypoint) => this.#moved(waypoint)) });
        await this.env.backend.checkpoints.save(name, moved.position, bytes);
      }
    }
  }
}
