import { setTimeout as sleep } from "node:timers/promises";
import { trigger } from "#actors";
import { type Context, hasCode, isPlain, messageOf, quote, storage, type Trigger, type TriggerContext } from "#core";
import type { Ending } from "./ending.ts";
import { inputFor, type Target } from "./firing.ts";
import type { Input } from "./input.ts";
import type { TeamPlan } from "./plan.ts";

/**
 * One team's end starts another. Each trigger keeps a mailbox in a register of the team that it follows, and every run
 * of that team leaves a note there. So the two need not share a node or a file, nor be up at the same time.
 */

interface Note {
  id: string;
  runId: string;
  at: number;
}

type Mailboxes = Record<string, { phase: string; notes: Note[] }>;

const LOOK_MS = 250;
const MAX_NOTES = 1000;

const registerOf = (team: string) => `teams/ended/${team}`;
const objectOf = (noteId: string) => `team-output/${noteId}`;
const mailboxesIn = (stored: unknown) => (isPlain(stored) ? (stored as Mailboxes) : {});

export function publishOutput(ctx: Context, { name }: TeamPlan, { output, fault }: Ending): Promise<void> {
  return ctx.step("publish output", async ({ key: id }) => {
    // Otherwise every fork of a sweep would set off the teams that follow this one.
    if (ctx.fork?.actors === false) return;
    const store = ctx.service(storage);
    const waiting = (stored: unknown) =>
      Object.values(mailboxesIn(stored)).filter(({ phase }) => phase === (fault ? "Failed" : "Succeeded"));
    if (waiting(await store.read(registerOf(name))).length === 0) return;
    await store.putObject(ctx.runId, objectOf(id), Buffer.from(fault?.message ?? output));
    let isFull = false;
    await store.update(registerOf(name), (stored) => {
      for (const { notes } of waiting(stored)) {
        if (notes.length >= MAX_NOTES) isFull = true;
        else if (!notes.some((note) => note.id === id)) notes.push({ id, runId: ctx.runId, at: ctx.now() });
      }
      return stored;
    });
    if (isFull)
      ctx.log.warn(
        `A trigger that follows ${quote(name)} misses this run: ${MAX_NOTES} already wait for a node to run it.`,
      );
  });
}

async function fireFor(ctx: TriggerContext<Input>, target: Target, { id, runId, at }: Note): Promise<void> {
  const dropped = (why: string) => ctx.log.warn(`The end of the run ${quote(runId)} starts no run: ${why}`);
  const bytes = await ctx.service(storage).getObject(runId, objectOf(id));
  if (!bytes) return dropped("It has been pruned.");
  try {
    await ctx.fire(inputFor(target, { at, output: Buffer.from(bytes).toString() }), { id });
  } catch (error) {
    if (!hasCode(error, "INVALID_INPUT")) throw error;
    dropped(messageOf(error));
  }
}

export function outputTrigger(target: Target, source: string, phase: string): Trigger<Input> {
  const [register, own] = [registerOf(source), `${target.team.name}/${target.id}`];
  async function listen(ctx: TriggerContext<Input>): Promise<void> {
    const store = ctx.service(storage);
    const keep = (wanted: (note: Note) => boolean) =>
      store.update(register, (stored) => {
        const all = mailboxesIn(stored);
        return { ...all, [own]: { phase, notes: all[own]?.notes.filter(wanted) ?? [] } };
      });
    await ctx.starting(keep(() => true));
    while (!ctx.signal.aborted) {
      const notes = mailboxesIn(await store.read(register))[own]?.notes ?? [];
      for (const note of notes) await fireFor(ctx, target, note);
      const fired = new Set(notes.map(({ id }) => id));
      if (fired.size > 0) await keep(({ id }) => !fired.has(id));
      await sleep(LOOK_MS, undefined, { signal: ctx.signal });
    }
  }
  return trigger({ id: target.id, listen });
}
