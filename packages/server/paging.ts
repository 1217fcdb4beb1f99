import { z } from "zod";
import { TroupeError } from "#troupe";
import { type Position } from "./run-cache.ts";

export const wholeNumber = (least: number) => z.coerce.number().int().min(least);

export const limitOf = (usual: number, most: number) => wholeNumber(1).max(most).default(usual);

export const cursorField = z.string().optional().describe("The `next` of the page before.");

export const cursorAt = ({ createdAt, id }: Position): string =>
  Buffer.from(`${createdAt} ${id}`).toString("base64url");

/** A cursor names a place in the order and not a count, so runs that come or go meanwhile shift nothing. */
export function positionOf(cursor: string | undefined): Position | undefined {
  if (cursor === undefined) return undefined;
  const [, createdAt, id] = /^(\d+) (.+)$/s.exec(Buffer.from(cursor, "base64url").toString()) ?? [];
  if (id === undefined) throw new TroupeError("INVALID_ARGUMENT", "cursor must be the `next` of an earlier page.");
  return { createdAt: Number(createdAt), id };
}
