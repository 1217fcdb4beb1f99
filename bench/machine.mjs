// What the figures were measured on.
import { readFileSync, statfsSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";

const TMPFS = 0x01021994;
const PEER_PACKAGES = ["@langchain/langgraph", "@dbos-inc/dbos-sdk", "@mastra/core"];

const versionIn = (folder) => JSON.parse(readFileSync(new URL(`${folder}/package.json`, import.meta.url))).version;

export const describeMachine = () => ({
  cores: availableParallelism(),
  cpu: cpus()[0]?.model,
  platform: `${process.platform} ${process.arch}`,
  storesInMemory: statfsSync(tmpdir()).type === TMPFS,
});

export const describeVersions = (withPeers) => ({
  node: process.versions.node,
  troupe: versionIn(".."),
  ...(withPeers && Object.fromEntries(PEER_PACKAGES.map((name) => [name, versionIn(`node_modules/${name}`)]))),
});
