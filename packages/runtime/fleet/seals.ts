import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { type ActorMessage, type Caller, encodeRecord, type Requester, type Storage } from "#core";
import { decodeParcel } from "../domains/messages.ts";

const SECRET = "the hub's seal";

/** What a reply is for. */
export interface Awaited {
  run: string;
  queue: string;
  id: string;
  caller: Caller;
}

/**
 * The hub seals what it tells a board of its own runs: whom to reply to, and whom the work is for. The board hands the
 * seal back, so it can reply only to what it was asked, and ask only after the runs that it has worked for.
 */
export class Seals {
  #secret: Promise<string> | undefined;

  constructor(
    private readonly own: string,
    private readonly storage: Storage,
  ) {}

  async #codeFor(...facts: unknown[]): Promise<string> {
    const load = async () =>
      ((await this.storage.read(SECRET)) ??
        (await this.storage.update(SECRET, (earlier) => earlier ?? randomBytes(32).toString("hex")))) as string;
    const secret = await (this.#secret ??= load()).catch((error: unknown) => {
      this.#secret = undefined;
      throw error;
    });
    return createHmac("sha256", secret).update(JSON.stringify(facts)).digest("base64url").slice(0, 22);
  }

  #ofReply(board: string, { run, queue, id, caller: { task, key, index } }: Awaited): Promise<string> {
    return this.#codeFor("reply", board, run, queue, id, task, key, index);
  }

  #ofRequester(board: string, { run, domain, task }: Requester): Promise<string> {
    return this.#codeFor("requester", board, run, domain, task);
  }

  /** A parcel as it is shipped to this board. */
  async seal(board: string, bytes: Uint8Array): Promise<Uint8Array> {
    const parcel = decodeParcel(bytes);
    if (parcel.command.type !== "message" || !parcel.command.replyTo) return bytes;
    const message: ActorMessage = parcel.command;
    const { replyTo, id, requester = { run: replyTo.run, domain: this.own } } = parcel.command;
    const caller = { ...replyTo.caller, seal: await this.#ofReply(board, { ...replyTo, id }) };
    message.replyTo = { ...replyTo, caller };
    message.requester = { ...requester, seal: [this.own, await this.#ofRequester(board, requester)] };
    return encodeRecord(parcel);
  }

  async fitsReply(board: string, awaited: Awaited, seal: string): Promise<boolean> {
    return areEqual(seal, await this.#ofReply(board, awaited));
  }

  async fitsRequester(board: string, requester: Requester): Promise<boolean> {
    return areEqual(requester.seal?.[1] ?? "", await this.#ofRequester(board, requester));
  }
}

function areEqual(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}
