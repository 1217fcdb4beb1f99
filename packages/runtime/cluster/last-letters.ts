import { encodeRecord, type Envelope, type RunState, storageKey } from "#core";
import type { Environment } from "../environment.ts";
import { newCommand } from "./commands.ts";

const AT_ONCE = 64;

/** Posts the interrupts that a run left as it ended. One that is posted twice counts once. */
export const postLastLetters = (env: Environment, { lastLetters }: RunState): Promise<void> =>
  postLetters(env, lastLetters?.letters ?? []);

/** In no order, for a run that can store nothing more. They must hold no large value. */
export async function postLetters({ backend, domains }: Environment, letters: readonly Envelope[]): Promise<void> {
  for (let first = 0; first < letters.length; first += AT_ONCE) {
    const posts = letters.slice(first, first + AT_ONCE).map(async (letter) => {
      const command = newCommand(letter.request);
      const parcel = await domains?.parcelFor(letter, command);
      if (parcel) await domains?.outbox.add(parcel);
      else
        await backend.commands.post({ queue: letter.queue, run: storageKey(letter.run), bytes: encodeRecord(command) });
    });
    await Promise.all(posts);
  }
}
