import { z } from "zod";
import { type ActorMessage, type ErrorInfo, nameProblem, type Outcome, type Packed, type Terms } from "#core";

/** All that a board may say in a letter to the hub. What is not listed here is left out. */

/** A type for each field, so that whoever adds a field must say whether a board may set it. */
type Fields<T, Withheld extends keyof T = never> = Record<Exclude<keyof T, Withheld>, z.ZodType>;

/** Whole values only: a reference would name one of the hub's own objects. */
const packed: z.ZodType<Packed> = z.union([z.instanceof(Uint8Array), z.lazy(() => z.array(packed))]);
const name = z.string().refine((text) => !nameProblem(text));
const flag = z.literal(true).optional();
const time = z.number().optional();
const amount = z.union([z.number().nonnegative(), z.nan(), z.literal(Infinity)]);
const marks = z.array(z.string()).optional();
const caller = z.object({ task: z.number(), key: z.string(), index: z.number() });

const requester = z.object({
  run: z.string(),
  domain: z.string().optional(),
  task: z.number().optional(),
  seal: z.tuple([z.string(), z.string()]).optional(),
});

const terms = z.object({
  params: packed.optional(),
  options: packed.optional(),
  budget: z.record(z.string(), z.union([z.number(), z.nan(), z.literal(Infinity)])).optional(),
  secretMarks: marks,
} satisfies Fields<Terms>);

const message = z.object({
  type: z.literal("message"),
  actor: name,
  id: z.string(),
  named: flag,
  value: packed,
  stepSeed: z.string().optional(),
  replyTo: z.object({ run: z.string(), queue: z.string(), caller }).optional(),
  followed: flag,
  requester: requester.optional(),
  origin: z.object({ run: z.string(), id: z.string() }).optional(),
  sentAt: time,
  expiresAt: time,
  latest: z.string().optional(),
  firstSentAt: time,
  terms: terms.optional(),
} satisfies Fields<ActorMessage, "more" | "after" | "via" | "fromDomain" | "outcome" | "place">);

const error: z.ZodType<ErrorInfo> = z.object({
  code: z.string(),
  message: z.string(),
  name: z.string(),
  stack: z.string().optional(),
  executor: z.string().optional(),
  retryable: z.literal(false).optional(),
  details: z.record(z.string(), z.union([z.string(), z.boolean(), z.custom<number>(isNumber)])).optional(),
  cause: z.lazy(() => error).optional(),
} satisfies Fields<ErrorInfo>);

const outcome = z.object({
  result: packed.optional(),
  sends: z.array(packed).optional(),
  outputs: z.array(packed).optional(),
  error: error.optional(),
  dropped: flag,
  charges: z.array(z.tuple([z.string(), amount])).optional(),
  secretMarks: marks,
} satisfies Fields<Outcome>);

const reply = z.object({
  type: z.literal("reply"),
  id: z.string(),
  from: z.string().optional(),
  caller: caller.extend({ seal: z.string().optional() }),
  outcome,
});

const interrupt = z.object({ type: z.literal("interrupt"), actor: name, message: z.string() });
const erase = z.object({ type: z.literal("erase"), sender: z.string() });

export const BOARD_LETTER = z.object({
  run: name,
  queue: z.string(),
  command: z.discriminatedUnion("type", [message, reply, interrupt, erase]),
});

export type BoardLetter = z.infer<typeof BOARD_LETTER>;

function isNumber(value: unknown): boolean {
  return typeof value === "number";
}
