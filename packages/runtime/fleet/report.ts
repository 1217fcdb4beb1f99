import { z } from "zod";
import { decodeRecord, storageKey } from "#core";
import type { KnownNode } from "./nodes.ts";

/** What a board tells the hub of itself, again and again. */
export interface BoardReport {
  domain: string;
  /** By the board's clock, as is each node's `lastSeenAt`. */
  sentAt: number;
  nodes: KnownNode[];
  outbox: { messages: number; bytes: number };
}

/** A board's text is printed on the hub's terminals, where control characters would be obeyed. */
const text = z.string().transform((value) => value.replace(/\p{Cc}/gu, "\uFFFD"));
const count = z.number().nonnegative();
const time = z.number().min(0).max(8e15);
const version = z.union([text, z.number()]).optional();
const flag = z.literal(true).optional();

const REPORT = z.object({
  domain: text,
  sentAt: time,
  nodes: z.array(
    z.object({
      name: text,
      online: z.boolean(),
      lastSeenAt: time,
      labels: z.record(text, text),
      devices: z.array(text),
      workflows: z.array(
        z.object({ name: text, version, signature: text, keyed: flag, migrates: flag, resident: flag }),
      ),
      stranded: z.array(z.object({ workflow: text, version, signature: text, runs: count })).optional(),
    }),
  ),
  outbox: z.object({ messages: count, bytes: count }),
}) satisfies z.ZodType<BoardReport>;

/** Gives nothing for what is no report, or is one in the name of another board than its sender. */
export function readReport(sender: string, bytes: Uint8Array): BoardReport | undefined {
  try {
    const report = REPORT.parse(decodeRecord<BoardReport>(bytes, "A board's report", "nodes"));
    return storageKey(report.domain) === sender ? report : undefined;
  } catch {
    return undefined;
  }
}
