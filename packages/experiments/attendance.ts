import { storage } from "#core";
import type { Troupe } from "#runtime";

/** Whether some process drives a sweep. Without one, no more of its runs are started or scored. */
export interface Attendance {
  /** It lapses at this time unless it is renewed, so a process that was killed stops counting. */
  until: number;
  /** The key of the scorer that it was last given. */
  scorer?: string;
}

const RENEW_MS = 2500;
const LAPSE_MS = 10_000;

const nameOf = (sweep: string) => `attendance ${sweep}`;

export const attendanceOf = async (troupe: Troupe, sweep: string): Promise<Attendance> =>
  ((await troupe.service(storage).read(nameOf(sweep))) as Attendance | undefined) ?? { until: 0 };

/** Says that this process drives the sweep, until the function that it gives is called. */
export async function attend(troupe: Troupe, sweep: string, scorer: string | undefined): Promise<() => Promise<void>> {
  const store = troupe.service(storage);
  const write = (forMs: number) =>
    store.update(nameOf(sweep), (earlier) => ({
      ...(earlier as Attendance | undefined),
      ...(scorer !== undefined && { scorer }),
      until: forMs > 0 ? Date.now() + forMs : 0,
    }));
  await write(LAPSE_MS);

  // A write that fails only lets it lapse. The sweep's own work reports a store that is out of reach.
  let writing: Promise<unknown> = Promise.resolve();
  const writeNext = (forMs: number) => (writing = writing.then(() => write(forMs)).catch(() => undefined));
  const timer = setInterval(() => void writeNext(LAPSE_MS), RENEW_MS).unref();
  return async () => {
    clearInterval(timer);
    await writeNext(0);
  };
}
