// Tests import the built package, so an edit must reach it first.
import "../../scripts/build-code.mjs";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { ensurePrograms } from "../../scripts/programs.mjs";
import { watchForLeftovers } from "./leftovers.ts";

/** One server serves all test files, each test in a namespace of its own. */
export default async function setup(project) {
  ensurePrograms("mosquitto", "socat", "chromium");
  const refuseLeftovers = watchForLeftovers();
  const server = await startNatsServer();
  project.provide("natsUrl", server.url);
  return async () => {
    await server.stop();
    await refuseLeftovers();
  };
}
