import { hostname } from "node:os";
import { type Backend, decodeRecord, encodeRecord } from "#core";
import { decodeNodeInfo } from "../cluster/peers.ts";
import { type KnownNode, knownNodeOf, mergeNamesakes } from "./nodes.ts";

const REGISTER = "known-nodes";
/** Containers get a new name at each start, so only the latest nodes are remembered. */
const REMEMBERED_NODES = 100;

/** A node that was given no name has its host's and its process's id, which is new at each start. */
const lastingNameOf = (name: string) => (name.replace(/-\d+$/, "-") === `${hostname()}-` ? "" : name);

/** The nodes of one store: those that are alive, and those that have been. */
export class Roster {
  constructor(private readonly backend: Backend) {}

  async #read(): Promise<{ position: number; nodes: KnownNode[] }> {
    const stored = await this.backend.registers.read(REGISTER);
    const record = stored && decodeRecord<{ nodes: KnownNode[] }>(stored.bytes, "The list of nodes", "nodes");
    return { position: stored?.position ?? 0, nodes: record?.nodes ?? [] };
  }

  async list(): Promise<KnownNode[]> {
    const [{ nodes: stored }, present] = await Promise.all([this.#read(), this.backend.presence.list()]);
    const alive = mergeNamesakes(present.map(decodeNodeInfo).map(knownNodeOf));
    const names = new Set(alive.map(({ name }) => name));
    return [...alive, ...stored.filter(({ name }) => !names.has(name))];
  }

  /** Stores what will be shown of the node once it is gone, in place of an earlier node of that name. */
  async remember(node: KnownNode): Promise<void> {
    for (;;) {
      const { position, nodes: earlier } = await this.#read();
      const others = earlier.filter(({ name }) => lastingNameOf(name) !== lastingNameOf(node.name));
      const nodes = [{ ...node, online: false }, ...others].slice(0, REMEMBERED_NODES);
      if (await this.backend.registers.write(REGISTER, position, encodeRecord({ nodes }))) return;
    }
  }
}
