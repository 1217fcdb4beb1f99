import {
  type Border,
  type Cancel,
  type Command,
  decodeRecord,
  encodeRecord,
  type Envelope,
  type Logger,
  messageOf,
  type Place,
  storageKey,
} from "#core";
import { randomId } from "../ids.ts";

/** What domains say to each other. Any of it may be lost with a link, so each question is asked until it is answered. */

export const NO_DOMAIN = "_";

/** A subject in one domain, or else in all that the links let this one reach. */
export interface Address {
  domain: string | undefined;
  subject: string;
}

/** A node's id comes from another domain, so it may be anything. */
const keyOf = (node: unknown) => storageKey(String(node));

export const borderSubjects = {
  seek: (domain?: string): Address => ({ domain, subject: "seek" }),
  /** Takes shipments. */
  node: ({ domain, node }: Found): Address => ({ domain, subject: `node.${keyOf(node)}` }),
  call: ({ domain, node }: Found): Address => ({ domain, subject: `call.${keyOf(node)}` }),
  outcome: ({ domain, node }: Found): Address => ({ domain, subject: `outcome.${keyOf(node)}` }),
};

/** Asks for a node that meets the place, and hosts the keyed executor. */
export interface Seek {
  place?: Place;
  executor?: string;
}

export interface Found {
  domain: string;
  node: string;
}

/** A letter as an outbox holds it: whole, since no other domain can read this one's large values. */
export type Parcel = Omit<Envelope, "request"> & { command: Command };

export interface Shipment {
  outbox: string;
  parcels: [position: number, parcel: Uint8Array][];
}

/** How many of a shipment's parcels, from its first on, are stored. */
export interface Receipt {
  stored: number;
}

export const decodeParcel = (bytes: Uint8Array): Parcel => decodeRecord<Parcel>(bytes, "A letter", "command");

interface Asked<Question> {
  /** The process that asks, and the question's id. */
  asker: string;
  id: string;
  question: Question;
}

type Listener = (answer: object, sender: string) => void;

/**
 * Questions and answers between domains. Who has sent one is known from its subject, which the hub's server checks, and
 * never from its bytes.
 */
export class Exchange {
  readonly #asker = randomId();
  readonly #open = new Map<string, Listener>();
  #listening = false;

  constructor(
    private readonly border: Border,
    private readonly logger: () => Logger,
    /** Whether a domain may say that it has this place. */
    private readonly mayClaim: (place: Place, domain: string) => Promise<boolean>,
  ) {}

  /** Gives the first answer with the domain that gave it, or nothing if none comes in time. */
  ask<Answer extends object>(
    { domain, subject }: Address,
    question: object,
    timeoutMs: number,
  ): Promise<(Answer & { domain: string }) | undefined> {
    this.#listen();
    const id = randomId();
    const { place } = question as Seek;
    const isBelieved = async (sender: string) =>
      domain === undefined ? !place || this.mayClaim(place, sender) : sender === domain;
    return new Promise((resolve) => {
      const finish = (answer?: Answer & { domain: string }) => {
        clearTimeout(timer);
        this.#open.delete(id);
        resolve(answer);
      };
      const timer = setTimeout(finish, timeoutMs);
      this.#open.set(id, (answer, sender) => {
        isBelieved(sender).then(
          (believed) => believed && finish({ ...(answer as Answer), domain: sender }),
          // The store is out of reach, and the question will be asked again.
          () => undefined,
        );
      });
      this.border.bus.publish(domain, subject, encodeRecord<Asked<object>>({ asker: this.#asker, id, question }));
    });
  }

  /** One subscription for all answers, since the hub tells every board of each new one. */
  #listen(): void {
    if (this.#listening) return;
    this.#listening = true;
    this.#subscribe({ domain: this.border.domain ?? NO_DOMAIN, subject: `answer.${this.#asker}` }, (bytes, sender) => {
      const { id, answer } = decodeRecord<{ id: string; answer: object }>(bytes, "Another domain's answer", "answer");
      this.#open.get(id)?.(answer, sender);
    });
  }

  serve<Question>(
    address: Address,
    respond: (question: Question, sender: string) => Promise<object | undefined>,
  ): Cancel {
    return this.#subscribe(address, (bytes, sender) => {
      const { asker, id, question } = decodeRecord<Asked<Question>>(bytes, "Another domain's question", "question");
      const subject = `answer.${storageKey(asker)}`;
      respond(question, sender)
        .then((answer) => answer && this.border.bus.publish(sender, subject, encodeRecord({ id, answer })))
        .catch((error: unknown) => this.logger().warn({ err: error, sender }, "Could not answer another domain."));
    });
  }

  /** A message that cannot be read, perhaps from a newer Troupe, is logged and does no harm. */
  #subscribe({ domain, subject }: Address, receive: (bytes: Uint8Array, sender: string) => void): Cancel {
    return this.border.bus.subscribe(domain, subject, (bytes, sender) => {
      try {
        receive(bytes, sender);
      } catch (error) {
        this.logger().warn({ subject, sender }, `Dropped a message: ${messageOf(error)}`);
      }
    });
  }
}
