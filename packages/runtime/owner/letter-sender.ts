import {
  type ActorMessage,
  describeError,
  encodeRecord,
  ensure,
  executorOfActor,
  hasCode,
  type Letter,
  type Request,
  storageKey,
} from "#core";
import { batchCommand, batchLength, newCommand } from "../cluster/commands.ts";
import { randomId } from "../ids.ts";
import { inflate, spill } from "../store/large-values.ts";
import { persist } from "../store/persist.ts";
import type { NodeParts, OwnedRun } from "./context.ts";

/** Posts a run's stored letters to other runs, and journals that it has. */
export class LetterSender {
  /** Letters up to this entry were written under an earlier owner, which may have posted them. */
  readonly #inherited: number;
  #posting = false;

  constructor(
    private readonly node: NodeParts,
    private readonly run: OwnedRun,
  ) {
    this.#inherited = run.state.entries;
  }

  async post(): Promise<void> {
    if (this.#posting) return;
    this.#posting = true;
    const { run } = this;
    for (let letters = this.#due(); letters.length > 0 && run.accepting; letters = this.#due()) {
      const commands = new Map<string, string>();
      const groups = this.#grouped(letters.map(([, letter]) => letter));
      const posted = await Promise.all(groups.map((group) => this.#postInOrder(group, commands)));
      if (!posted.every(Boolean)) continue;
      const numbers = letters.map(([number]) => number);
      run.submit({ type: "posted", letters: numbers, ...(commands.size > 0 && { commands: [...commands] }) });
    }
    this.#posting = false;
  }

  #due(): [number, Letter][] {
    const { state, writer } = this.run;
    const due: [number, Letter][] = [];
    for (const each of state.outbox) if (each[1].entry > writer.storedEntries || due.push(each) === 256) break;
    return due;
  }

  /** The letters of one group keep their order: those that may cross to another domain, and those to one actor. */
  #grouped(letters: Letter[]): Letter[][] {
    const groups = new Map<unknown, Letter[]>();
    for (const letter of letters) {
      const group =
        this.node.env.domains?.mayCross(letter) || (letter.request.type === "message" ? letter.run : letter);
      ensure(groups, group, () => []).push(letter);
    }
    return [...groups.values()];
  }

  /** Notes in `commands` the last that went to each actor. Gives false if the run is no longer this node's. */
  async #postInOrder(letters: Letter[], commands: Map<string, string>): Promise<boolean> {
    const { env, stalls } = this.node;
    for (let first = 0; first < letters.length;) {
      const letter = letters[first] as Letter;
      const mayCross = env.domains?.mayCross(letter);
      const together = !mayCross && letter.request.type === "message";
      const count = together ? batchLength(letters.slice(first).map(({ request }) => request as ActorMessage)) : 1;
      const batch = letters.slice(first, (first += count));
      let attempts = 0;
      const post = async () => {
        const isRepeat = attempts++ > 0 || stalls.isStalled;
        if (mayCross && ((await this.#refuseAmbiguous(letter)) || (await this.#sendAbroad(letter, isRepeat)))) return;
        await this.#postHere(batch, isRepeat, commands);
      };
      if (!(await persist(env, this.run.key, () => this.run.accepting, post))) return false;
    }
    return true;
  }

  /** A keyed actor exists once, so its place must be in one domain. The place of an outpost was checked with its task. */
  async #refuseAmbiguous(letter: Letter): Promise<boolean> {
    const { domains } = this.node.env;
    const { outposts, residentOn } = this.run.state;
    const { run, place, request } = letter;
    if (!domains || !place || request.type !== "message" || outposts?.has(run) || residentOn !== undefined)
      return false;
    const error = await domains.routes.rivalry(place, executorOfActor(run));
    return error !== undefined && domains.outbox.bounce({ ...letter, command: newCommand(request) }, { error });
  }

  /** A message that may have been posted before says since when, in case its receiver has forgotten that far back. */
  #requestOf({ request, entry, at }: Letter, isRepeat: boolean): Request {
    return request.type === "message" && (isRepeat || entry <= this.#inherited)
      ? { firstSentAt: at, ...request }
      : request;
  }

  /** Gives false if the letter stays in this domain. */
  async #sendAbroad(letter: Letter, isRepeat: boolean): Promise<boolean> {
    const { domains } = this.node.env;
    const parcel = await domains?.parcelFor(letter, newCommand(this.#requestOf(letter, isRepeat)));
    await (parcel &&
      domains?.outbox.add(parcel).catch(async (error: unknown) => {
        if (!hasCode(error, "OUTBOX_FULL")) throw error;
        await domains.outbox.bounce(parcel, { error: describeError(error) });
      }));
    return parcel !== undefined;
  }

  /** The letters have one receiver, and are messages if there are several. */
  async #postHere(letters: Letter[], isRepeat: boolean, commands: Map<string, string>): Promise<void> {
    const { blobs, commands: queues } = this.node.env.backend;
    const { run: receiver, queue } = letters[0] as Letter;
    const run = storageKey(receiver);
    const requests: Request[] = [];
    for (const letter of letters) {
      // Large values are copied, since either run may be pruned without the other.
      requests.push(await spill(blobs, run, await inflate(blobs, this.#requestOf(letter, isRepeat)), randomId(8)));
    }

    const messages = requests.filter((request) => request.type === "message");
    const after = commands.get(receiver) ?? this.run.state.unanswered?.get(receiver)?.command;
    const command = messages.length > 0 ? batchCommand(messages, after) : newCommand(requests[0] as Request);
    if (this.node.env.backend.distributed) command.cause = this.run.writer.position;
    const isForOwner = command.type === "message" || command.type === "reply";
    if (!(isForOwner && (await this.node.links.handOver(run, command))))
      await queues.post({ queue, run, bytes: encodeRecord(command) });
    if (messages.length > 0) commands.set(receiver, command.command);
  }
}
