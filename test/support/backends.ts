import { onTestFinished } from "vitest";
import { openEmbedded } from "#embedded";
import { openNats } from "#nats";

/** The ports of a store that `newStore` has made, until the test ends. */
export async function openBackend({ data, nats, namespace }) {
  const warn = () => {};
  const backend = await (data ? openEmbedded({ data, warn }) : openNats({ servers: [nats], namespace, warn }));
  onTestFinished(() => backend.close());
  return backend;
}

/** Gives a run a tombstone, and says what `sweep` should take: the checkpoint and the register of its own name. */
export async function buried({ journal }, run) {
  const end = await journal.append(run, await journal.end(run), Buffer.from("tombstone"));
  return { run, end, checkpoints: [run], registers: [run] };
}
