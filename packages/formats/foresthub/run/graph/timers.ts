export type Timer = { id: string } & (
  | { kind: "ticker"; ms: number }
  /** `days` count from Sunday. Empty means daily. */
  | { kind: "alarm"; hour: number; minute: number; days: readonly number[] }
  /** With no edge into it, it counts once from the start. */
  | { kind: "delay"; ms: number; fromStart: boolean }
);

export interface Countdown {
  due: number;
  /** A delay was reached again while it counted. */
  again?: boolean;
}

/** An alarm that nobody noticed within this is missed, and is not caught up. */
const ALARM_GRACE_MS = 60_000;

/** In the process's own time zone, and strictly after `now`. */
function nextAlarm({ hour, minute, days }: Extract<Timer, { kind: "alarm" }>, now: number): number {
  const today = new Date(now);
  for (let ahead = 0; ; ahead++) {
    const time = new Date(today.getFullYear(), today.getMonth(), today.getDate() + ahead, hour, minute);
    if (time.getTime() > now && (days.length === 0 || days.includes(time.getDay()))) return time.getTime();
  }
}

const dueFrom = (timer: Timer, now: number) => (timer.kind === "alarm" ? nextAlarm(timer, now) : now + timer.ms);

export function startTimers(timers: readonly Timer[], now: number): Map<string, Countdown> {
  const running = timers.filter((timer) => timer.kind !== "delay" || timer.fromStart);
  return new Map(running.map((timer) => [timer.id, { due: dueFrom(timer, now) }]));
}

/** Gives false if the arrival is dropped, since one is remembered already. */
export function arm(countdowns: Map<string, Countdown>, timer: Timer, now: number): boolean {
  const running = countdowns.get(timer.id);
  if (running?.again) return false;
  countdowns.set(timer.id, running ? { due: running.due, again: true } : { due: dueFrom(timer, now) });
  return true;
}

/** Moves a timer on to `now`. However many of its times have passed, it fires at most once. */
export function advance(countdowns: Map<string, Countdown>, timer: Timer, now: number) {
  const { due, again } = countdowns.get(timer.id) ?? {};
  if (due === undefined) return { fires: false, missed: 0 };
  const afresh = dueFrom(timer, now);
  if (due > now) {
    // The clock has been set back, as it is on a board that boots without one.
    if (due > afresh) countdowns.set(timer.id, { due: afresh, ...(again && { again }) });
    return { fires: false, missed: 0 };
  }
  if (timer.kind === "ticker") {
    const missed = Math.floor((now - due) / timer.ms);
    countdowns.set(timer.id, { due: due + (missed + 1) * timer.ms });
    return { fires: true, missed };
  }
  if (timer.kind === "alarm" || again) countdowns.set(timer.id, { due: afresh });
  else countdowns.delete(timer.id);
  const late = timer.kind === "alarm" && now - due > ALARM_GRACE_MS;
  return { fires: !late, missed: Number(late) };
}

export const nextDue = (countdowns: Map<string, Countdown>): number =>
  Math.min(...Array.from(countdowns.values(), ({ due }) => due));
