import { startNatsServer } from "../../scripts/nats-server.mjs";

/** One server serves all test files, each test in a namespace of its own. */
export default async function setup(project) {
  const server = await startNatsServer();
  project.provide("natsUrl", server.url);
  return () => server.stop();
}
