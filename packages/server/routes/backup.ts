import { z } from "zod";
import { refusal } from "#troupe/internal";
import { route } from "../route.ts";
import { Backup } from "../shapes.ts";

const HEADERS = {
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  "content-type": "application/octet-stream",
  "content-disposition": 'attachment; filename="troupe.backup"',
};

export const backupRoutes = [
  route({
    name: "backUp",
    method: "POST",
    path: "/backup",
    summary: "A consistent copy of the whole store, as a file",
    reply: z.never(),
    file: "reply",
    async handle({ troupe, allowBackups }) {
      if (!allowBackups) return forbidden();
      let begin!: () => void;
      const begun = new Promise<void>((resolve) => (begin = resolve));
      const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>(
        { transform: (chunk, body) => (body.enqueue(chunk), begin()) },
        undefined,
        { highWaterMark: 1 },
      );
      // A failure before the first byte is refused as usual. A later one cuts the connection.
      await Promise.race([begun, troupe.backup(writable)]);
      return new Response(readable, { headers: HEADERS });
    },
  }),
  route({
    name: "restore",
    method: "POST",
    path: "/restore",
    summary: "Fill an empty store from a backup",
    reply: Backup,
    file: "body",
    handle: async ({ troupe, allowBackups, bytes }) =>
      allowBackups ? troupe.restore(bytes ?? new Blob([]).stream()) : forbidden(),
  }),
];

/** A backup has all that the store holds, and a restored run keeps the permissions that it had. */
function forbidden(): Response {
  return refusal(403, "BACKUPS_FORBIDDEN", "This server takes no backups. Give it --allow-backups, or allowBackups.");
}
