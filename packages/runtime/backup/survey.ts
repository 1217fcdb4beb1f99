import { decodeBatch } from "../store/records.ts";
import { unlessDamaged } from "./damage.ts";
import type { Item } from "./items.ts";

/** What a restore must know of a backup before it begins. Its sets grow only with what happened while that was being taken. */
export class Survey {
  id = "";
  takenAt = 0;
  /** With keyed actors, and without those of which only a tombstone is left. */
  runs = 0;
  parcels = 0;
  /** By id. */
  readonly withdrawn = new Set<string>();
  /** The copies of journals that do not count, numbered from 1. */
  readonly voided = new Set<number>();
  #copies = 0;
  #open: { last?: Uint8Array } | undefined;

  note(item: Item): void {
    if (item.kind === "backup") [this.id, this.takenAt] = [item.id, item.takenAt];
    else if (item.kind === "withdrawn") for (const id of item.commands) this.withdrawn.add(id);
    else if (item.kind === "parcel") this.parcels++;
    else if (item.kind === "run") [this.#copies, this.#open] = [this.#copies + 1, {}];
    else if (item.kind === "record" && this.#open) this.#open.last = item.bytes;
    else if ((item.kind === "copied" || item.kind === "void") && this.#open) {
      const { last } = this.#open;
      this.#open = undefined;
      if (item.kind === "void") this.voided.add(this.#copies);
      else if (last && !unlessDamaged(() => decodeBatch(last, ""))?.summary?.pruned) this.runs++;
    }
  }
}

export async function surveyOf(items: AsyncIterable<Item>): Promise<Survey> {
  const survey = new Survey();
  for await (const item of items) survey.note(item);
  return survey;
}
