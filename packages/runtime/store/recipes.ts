import { type Backend, decodeRecord, encodeRecord, pack, storageKey, TroupeError, unpack, type Workflow } from "#core";
import { subjects } from "../cluster/messages.ts";

/** No run can have this id. */
const SHELF = storageKey("\0recipes");

/** The data that workflows were made from, each kept once under its signature. */
export class Recipes {
  readonly #kept = new WeakSet<Workflow>();

  constructor(
    private readonly backend: Backend,
    private readonly compile: ((recipe: unknown) => Promise<Workflow>) | undefined,
  ) {}

  /** Must come before the first entry of any run that needs it. */
  async keep(workflow: Workflow): Promise<void> {
    if (workflow.recipe === undefined || this.#kept.has(workflow)) return;
    await this.put(workflow.signature, encodeRecord({ recipe: pack(workflow.recipe, "recipe") }));
    this.#kept.add(workflow);
  }

  /** As it is stored. */
  get(signature: string): Promise<Uint8Array | undefined> {
    return this.backend.blobs.get(SHELF, signature);
  }

  async put(signature: string, bytes: Uint8Array): Promise<void> {
    if (!(await this.get(signature))) await this.backend.blobs.put(SHELF, signature, bytes);
  }

  /** Spares the nodes that have no files the wait until they next look at the queues. */
  announce(signature: string): void {
    this.backend.bus.publish(subjects.recipes, encodeRecord({ signature }));
  }

  async make(signature: string): Promise<Workflow> {
    const bytes = await this.get(signature);
    if (!bytes || !this.compile)
      throw new TroupeError("STORE_CORRUPT", `The files of workflow ${signature} are missing.`);
    const { recipe } = decodeRecord<{ recipe: Uint8Array }>(bytes, "A workflow's source", "recipe");
    const workflow = await this.compile(unpack(recipe));
    if (workflow.signature === signature) return workflow;
    throw new TroupeError(
      "GRAPH_CHANGED",
      `The stored files of ${JSON.stringify(workflow.name)} give another graph here.`,
    );
  }
}
