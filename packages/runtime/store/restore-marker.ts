import { type Backend, decodeRecord, encodeRecord, type Position, TroupeError } from "#core";

const REGISTER = "restore";

/** Set before a restore's first write, and cleared after its last. */
export interface RestoreMarker {
  position: Position;
  /** The id of the backup that the store holds only a part of. */
  unfinished: string | null;
}

export async function readRestoreMarker({ registers }: Backend): Promise<RestoreMarker> {
  const stored = await registers.read(REGISTER);
  if (!stored) return { position: 0, unfinished: null };
  const { unfinished } = decodeRecord<RestoreMarker>(stored.bytes, "The mark of a restore", "unfinished");
  return { position: stored.position, unfinished };
}

/** Gives false if another process has changed the marker since it was at `position`. */
export const writeRestoreMarker = ({ registers }: Backend, { position, unfinished }: RestoreMarker): Promise<boolean> =>
  registers.write(REGISTER, position, encodeRecord({ unfinished }));

export const restoreUnfinished = (): TroupeError =>
  new TroupeError(
    "RESTORE_UNFINISHED",
    "This store holds only a part of a backup. Wait for its restore to end, or if that has stopped, restore the same file again.",
  );
