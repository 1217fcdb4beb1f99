import { checkOptions } from "./backend.ts";
import { connectTo } from "./connection.ts";
import { guarded } from "./errors.ts";
import type { ConnectionOptions } from "./options.ts";
import { retryDuringElection } from "./retry.ts";
import { infoOf, locate, streamNames } from "./streams.ts";

/**
 * Deletes a namespace's streams, with all that they hold, and makes each again with the settings that it had. Nothing
 * less has every server remove a stream's files, and the log by which it is replicated.
 */
export async function renewStreams(
  servers: string[],
  options: ConnectionOptions,
  onDeleted: () => void,
): Promise<void> {
  checkOptions(options);
  const connection = await connectTo(servers, options, () => undefined);
  const { streams } = connection.manager;
  try {
    const { bucket } = await guarded(locate(connection, options.namespace ?? "default"));
    // The boards' reports hold nothing of any run, and no backup has them.
    for (const name of streamNames(bucket).filter((each) => each !== `${bucket}_FLEET`)) {
      const { config } = (await infoOf(connection, name)) ?? {};
      if (!config) continue;
      await guarded(streams.delete(name));
      onDeleted();
      await retryDuringElection(connection, () => guarded(streams.add(config)));
    }
  } finally {
    await connection.nats.close();
  }
}
