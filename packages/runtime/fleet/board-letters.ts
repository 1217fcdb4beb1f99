import {
  ACTOR_PREFIX,
  type ActorMessage,
  actorQueue,
  choosePlace,
  conform,
  type Executor,
  executorOfActor,
  fixedPlace,
  meets,
  type NodeTraits,
  pack,
  type Packed,
  type Place,
  queueOf,
  quote,
  type Request,
  storageKey,
  TroupeError,
  unpack,
  waitOf,
} from "#core";
import { newCommand } from "../cluster/commands.ts";
import type { Domains } from "../domains/domains.ts";
import type { Parcel } from "../domains/messages.ts";
import type { Environment } from "../environment.ts";
import type { BoardLetter } from "./letter-shapes.ts";
import type { Awaited } from "./seals.ts";

/** An actor that this node hosts: a keyed executor, or the outpost of a placed one. */
export interface Hosted {
  executor: Executor;
  isOutpost: boolean;
}

type Said<Type> = Extract<BoardLetter["command"], { type: Type }>;

const refusal = (board: string, problem: string) =>
  new TroupeError("ACCESS_DENIED", `The board ${quote(board)} may not ${problem}.`);

const keyOf = (actor: string) => actor.slice(actor.indexOf("/") + 1);

/** Each domain has outposts of its own, whose keys begin with its name. */
const isOutpostKeyOf = (board: string, actor: string) => `${keyOf(actor)}/`.startsWith(`${board}/`);

function executorIn(board: string, actor: string): string {
  try {
    if (actor.startsWith(ACTOR_PREFIX) && actor.includes("/")) return executorOfActor(actor);
  } catch {
    // Its escapes are broken, so it names no actor either.
  }
  throw refusal(board, `steer the run ${quote(actor)}`);
}

/**
 * Decides what the hub takes from a board, which may have been taken over: messages to the executors that are placed
 * here, replies to what it was asked, and interrupts and erasures of its own work.
 */
export class BoardLetters {
  constructor(
    private readonly env: Environment,
    private readonly domains: Domains,
    private readonly traits: () => NodeTraits,
    private readonly hosted: (executor: string) => Hosted | undefined,
  ) {}

  /**
   * The letter as it may be stored, `later` if it is for another of the hub's nodes, or `spent` if it would do nothing.
   * Throws `ACCESS_DENIED` for one that the board may not send.
   */
  async admit(board: string, parcel: Parcel): Promise<Parcel | "later" | "spent"> {
    const { own, border, sends } = this.domains;
    // The hub's server decides who can reach a board.
    if (board === own || (sends && !border.isHub)) return parcel;
    if (await this.env.fleet.isRetired(board)) throw refusal(board, "send anything, since it is retired");
    const parsed = (await import("./letter-shapes.ts")).BOARD_LETTER.safeParse(parcel);
    if (!parsed.success) {
      const field = parsed.error.issues[0]?.path.join(".").replace(/[^\w.]/g, "") ?? "";
      throw refusal(board, `send a letter of this kind (see its field ${quote(field)})`);
    }
    const { run, queue, command } = parsed.data;
    if (command.type === "reply") return { run, queue, command: newCommand(await this.#reply(board, parsed.data)) };

    const executor = executorIn(board, run);
    if (command.type !== "erase" && command.actor !== run) throw refusal(board, "name two actors in one letter");
    const request = await this.#toActor(board, run, this.hosted(executor), command);
    return typeof request === "string" ? request : { run, queue: actorQueue(executor), command: newCommand(request) };
  }

  async #toActor(
    board: string,
    actor: string,
    hosted: Hosted | undefined,
    command: Said<"message" | "interrupt" | "erase">,
  ): Promise<Request | "later" | "spent"> {
    if (command.type === "message") return hosted ? this.#message(board, hosted, command) : "later";
    const { state } = await this.env.store.load(storageKey(actor));
    if (!state) return "spent";
    if (command.type === "interrupt") {
      const { delivery } = [...state.tasks.values()].find((task) => task.delivery?.id === command.message) ?? {};
      return (delivery?.fromDomain ?? delivery?.replyTo?.domain) === board ? command : "spent";
    }
    const isOutpost = hosted?.isOutpost ?? executorOfActor(actor).includes(":");
    if (!isOutpost || !isOutpostKeyOf(board, actor)) throw refusal(board, `erase ${quote(actor)}`);
    return command;
  }

  async #message(board: string, { executor, isOutpost }: Hosted, said: Said<"message">): Promise<ActorMessage> {
    const { actor, replyTo, requester, terms } = said;
    const chosen = await this.#placeFor(board, executor, said.value);
    const place = chosen ?? fixedPlace(executor.spec.place);
    if (!place || !meets(this.traits(), place))
      throw refusal(board, `send to ${quote(executor.id)}, which is not placed at the hub`);
    if (isOutpost ? !isOutpostKeyOf(board, actor) : await this.#isAnotherBoard(board, keyOf(actor)))
      throw refusal(board, `send to ${quote(actor)}, which belongs to another board`);

    const message: ActorMessage = { ...said, fromDomain: board, requester: undefined };
    if (chosen) message.place = chosen;
    if (replyTo) message.replyTo = { ...replyTo, domain: board };
    if (requester && (requester.domain === board || (await this.domains.seals.fitsRequester(board, requester))))
      message.requester = { ...requester, seal: undefined };
    if (terms?.options) message.terms = { ...terms, options: this.#harmless(board, terms.options) };
    return message;
  }

  /** The hub asks the executor's `place` function itself, whatever the board says that it gave. */
  async #placeFor(board: string, { id, spec }: Executor, value: Packed): Promise<Place | undefined> {
    if (typeof spec.place !== "function") return undefined;
    try {
      const message = unpack(value);
      const checks = spec.key ? undefined : spec.input;
      return choosePlace(spec, checks ? await conform(checks, message, "INVALID_INPUT", "The message") : message);
    } catch {
      throw refusal(board, `send ${quote(id)} a message that has no place`);
    }
  }

  /** A twin has its board's name for a key. */
  async #isAnotherBoard(board: string, key: string): Promise<boolean> {
    if (key === board || key === this.domains.own) return false;
    return (await this.env.fleet.nodes()).some(({ domain }) => domain === key);
  }

  /** A run's options can hold permissions and folders, which whoever started it chose for the board and not for the hub. */
  #harmless(board: string, options: Packed): Packed {
    try {
      return pack(this.env.withoutPermissions?.("options", unpack(options), "board") ?? {}, "options");
    } catch {
      throw refusal(board, "send options that cannot be read");
    }
  }

  async #reply(board: string, { run, queue, command }: BoardLetter): Promise<Request> {
    const { caller: given, ...reply } = command as Said<"reply">;
    const { seal, ...caller } = given;
    const awaited = { run, queue, id: reply.id, caller };
    const wasAsked =
      seal === undefined
        ? await this.#wasAskedUnsealed(board, awaited)
        : await this.domains.seals.fitsReply(board, awaited, seal);
    if (!wasAsked) throw refusal(board, `reply to ${quote(run)}, which has not asked it`);
    return { ...reply, caller };
  }

  /** A message that a store of format 1 has sent has no seal. The run's call then says where it went. */
  async #wasAskedUnsealed(board: string, { run, queue, caller }: Awaited): Promise<boolean> {
    const { state } = await this.env.store.load(storageKey(run));
    const call = state && queueOf(state) === queue ? waitOf(state, caller) : undefined;
    const place = call?.kind === "call" && call.target.in === "actor" ? call.target.place : undefined;
    return place !== undefined && (await this.domains.routes.known(place)) === board;
  }
}
