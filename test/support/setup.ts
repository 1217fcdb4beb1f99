// Tests import the built package, so an edit must reach it first.
import "../../scripts/build-code.mjs";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { ensurePrograms } from "../../scripts/programs.mjs";
import { watchForLeftovers } from "./leftovers.ts";
import { makeScratchFolder } from "./scratch.ts";

/** One server serves all test files, each test in a namespace of its own. */
export default async function setup(project) {
  ensurePrograms("mosquitto", "socat", "chromium");
  // Node parses these certificates at every start, and only `npm install` leaves loopback.
  project.provide("registryAccess", { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS });
  delete process.env.NODE_EXTRA_CA_CERTS;
  const removeScratch = makeScratchFolder();
  const refuseLeftovers = watchForLeftovers();
  const server = await startNatsServer();
  project.provide("natsUrl", server.url);
  return async () => {
    await server.stop();
    await refuseLeftovers().finally(removeScratch);
  };
}
