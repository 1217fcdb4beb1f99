import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { open } from "troupe";
import { inject, onTestFinished, vi } from "vitest";

export const BACKENDS = ["embedded", "nats"] as const;

/** A folder that is removed when the test ends. */
export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "troupe-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/**
 * Shortens the NATS lease until the test ends, in all its processes. Only for a test that has one node at a time, or
 * that allows for a takeover at any moment: a busy machine can hold up a live node for this long.
 */
export const shortenLease = () => void vi.stubEnv("TROUPE_TEST_LEASE_MS", "500");

/** An empty store on one of the back ends, with the ways to reach it. */
export function newStore(backend: (typeof BACKENDS)[number]) {
  const options =
    backend === "embedded" ? { data: temporaryFolder() } : { nats: inject("natsUrl"), namespace: randomUUID() };

  async function client(extra = {}) {
    const troupe = await open({ logLevel: "error", ...options, ...extra });
    onTestFinished(() => troupe.close({ graceMs: 0 }));
    return troupe;
  }

  return {
    /** For `open`. */
    options,
    /** For the command line. */
    flags: Object.entries(options).flatMap(([name, value]) => [`--${name}`, value]),
    /** Opens the store until the test ends, hosting nothing. */
    client,
    /** Opens the store until the test ends, as a node for these workflows. */
    async node(workflows, extra = {}) {
      const troupe = await client(extra);
      await troupe.host(...[workflows].flat());
      return troupe;
    },
  };
}
