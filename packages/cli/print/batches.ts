import type { ItemCounts } from "#troupe";
import { printable } from "./text.ts";

const BAR_COLUMNS = 16;

function describeTime(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  if (seconds < 100) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Such as `rows ████░░░░ 1,200/2,000, 12 failed, 40 s left`. The count is of the items that have ended either way. */
export function describeBatch(id: string, { done, failed, total }: ItemCounts, leftMs?: number): string {
  const filled = total === 0 ? BAR_COLUMNS : Math.floor((BAR_COLUMNS * (done + failed)) / total);
  const facts = [
    `${(done + failed).toLocaleString("en")}/${total.toLocaleString("en")}`,
    ...(failed > 0 ? [`${failed.toLocaleString("en")} failed`] : []),
    ...(leftMs === undefined ? [] : [`${describeTime(leftMs)} left`]),
  ];
  return `${printable(id)} ${"█".repeat(filled).padEnd(BAR_COLUMNS, "░")} ${facts.join(", ")}`;
}
