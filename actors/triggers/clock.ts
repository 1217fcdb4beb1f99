import { hasCode, messageOf, type Trigger, type TriggerContext } from "#core";
import { pause } from "#io";
import { trigger } from "./trigger.ts";

/** The event of `interval` and `cron`. */
export interface Tick {
  /** When the tick was due, in milliseconds since 1970. */
  scheduledAt: number;
}

export interface Schedule {
  /** The first tick after this time, if there is one. */
  next: (after: number) => number | undefined;
  count: (after: number, until: number) => number | Promise<number>;
}

/** A tick that could not be stored within this time, as on a machine that slept, is missed. */
const LATEST_MS = 60_000;
const MAX_UNSTORED_TICKS = 1000;
const RETRY_MS = 500;
/** Timers do not follow the wall clock when it is set, or while the machine sleeps. */
const LONGEST_SLEEP_MS = 5000;

async function store({ fire, signal, log }: TriggerContext<Tick>, scheduledAt: number): Promise<void> {
  while (!signal.aborted) {
    try {
      return void (await fire({ scheduledAt }, { scheduledAt }));
    } catch (error) {
      if (hasCode(error, "INVALID_INPUT") || Date.now() - scheduledAt > LATEST_MS) {
        return log.warn(`The tick of ${new Date(scheduledAt).toISOString()} starts no run: ${messageOf(error)}`);
      }
      await pause(RETRY_MS, { signal });
    }
  }
}

async function tick(ctx: TriggerContext<Tick>, { next }: Schedule): Promise<void> {
  let unstored = 0;
  for (let due = next(Date.now()); due !== undefined && !ctx.signal.aborted;) {
    const now = Date.now();
    // After the clock has been put back, there are ticks before the one that was next.
    if (due > now + LATEST_MS) due = Math.min(due, next(now) ?? due);
    if (due > now) await pause(Math.min(due - now, LONGEST_SLEEP_MS), { signal: ctx.signal });
    else if (due <= now - LATEST_MS) due = next(now - LATEST_MS);
    else {
      // A slow store must not hold up the next tick.
      if (unstored < MAX_UNSTORED_TICKS) {
        unstored++;
        void store(ctx, due).finally(() => unstored--);
      }
      due = next(due);
    }
  }
}

/** A trigger that fires at each time of a schedule on which all nodes agree. */
export function clock(id: string, schedule: Schedule): Trigger<Tick> {
  return trigger<Tick>({ id, listen: (ctx) => tick(ctx, schedule), countTicks: schedule.count });
}
